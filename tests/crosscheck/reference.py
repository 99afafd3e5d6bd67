"""An independent PyTorch model of every scheme and architecture, on padded batches with masks.

It makes each tensor the first time the forward pass asks for it, so it also decides which names must exist.
"""

import math
from dataclasses import dataclass

import torch
from torch.nn import functional

SCHEMES = "postnorm prenorm deepnorm postnorm-init prenorm-rms rezero b2t olmo2 admin subln keel".split()
SCHEMES += ["prenorm-scaled", "completep", "deepnorm-adam", "resi-dual", "mhc", "attn-res", "prenorm-parallel"]
RMS = {"prenorm-rms", "olmo2", "keel", "mhc", "attn-res"}
STREAMS = {"resi-dual": 2, "mhc": 4}
FINAL_NORM = {"prenorm", "prenorm-rms", "olmo2", "subln", "prenorm-scaled", "completep", "attn-res", "prenorm-parallel"}


ACTIVATIONS = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu-tanh": lambda x: functional.gelu(x, approximate="tanh"),
}


@dataclass(frozen=True)
class Block:
    activation: str = "relu"
    positions: str = "sinusoidal"
    kv_heads: int = 0
    biases: bool = True
    qk_norm: bool = False
    window: int = 0
    loops: int = 1
    loop_norm: bool = False

    def flags(self):
        flags = ["--activation", self.activation, "--positions", self.positions, "--kv-heads", self.kv_heads]
        switches = {"--no-biases": not self.biases, "--qk-norm": self.qk_norm, "--loop-norm": self.loop_norm}
        return [*flags, "--window", self.window, "--loops", self.loops, *(name for name, on in switches.items() if on)]


class Reference:
    def __init__(self, scheme, encoder_layers, decoder_layers, dim, ffn_dim, heads, vocab, block=None):
        self.scheme, self.dim, self.ffn_dim, self.heads, self.vocab = scheme, dim, ffn_dim, heads, vocab
        self.block = block or Block()
        self.own_layers = {"encoder": encoder_layers, "decoder": decoder_layers}
        self.layers = {stack: layers * self.block.loops for stack, layers in self.own_layers.items()}
        self.running = None  # the stack, and the layer counted on through the loops
        self.uses = {}  # for each of those, the copies of the weights that it read
        self.blocks = []  # attn-res's finished ones
        self.sources = {}  # and under attn-res, what it leaves for a mix
        self.weights = {}
        self.updates = 0
        self.outputs, self.attended, self.mixings = {}, {}, {}  # of the last pass: by layer, attention and sublayer

    def tensor(self, name, *shape, mean=0.0):
        if name not in self.weights:
            deviation = shape[1] ** -0.5 if len(shape) == 2 else 0.2
            self.weights[name] = (mean + deviation * torch.randn(shape)).double().requires_grad_()
        if self.running is None:
            return self.weights[name]
        copy = self.weights[name].clone()
        self.uses.setdefault(self.running, []).append(copy)
        if copy.requires_grad:
            copy.retain_grad()
        return copy

    def rms_norm(self, name, x):
        return functional.rms_norm(x, x.shape[-1:], self.tensor(name, x.shape[-1], mean=1.0), 1e-5)

    def mix(self, name, sources):
        v = torch.stack(sources)
        scores = self.rms_norm(name + "_gain", v) @ self.tensor(name + "_query", self.dim)
        return (scores.softmax(0)[..., None] * v).sum(0)

    def bias(self, name, width):
        return self.tensor(name + ".bias", width) if self.block.biases else None

    def linear(self, name, x, out):
        return functional.linear(x, self.tensor(name + ".weight", out, x.shape[-1]), self.bias(name, out))

    def norm(self, name, x):
        width = x.shape[-1]
        gain = self.tensor(name + ".weight", width, mean=1.0)
        if self.scheme in RMS:
            return functional.rms_norm(x, [width], gain, 1e-5)
        return functional.layer_norm(x, [width], gain, self.bias(name, width), 1e-5)

    def attention(self, name, x, memory, visible):
        size = self.dim // self.heads
        q = self.linear(name + ".q_proj", x, self.dim)
        k, v = (self.linear(f"{name}.{p}_proj", memory, size * (self.block.kv_heads or self.heads)) for p in "kv")
        if self.scheme == "olmo2" and not self.block.qk_norm:
            q, k = self.norm(name + ".q_norm", q), self.norm(name + ".k_norm", k)
        q, k, v = (y.unflatten(-1, (-1, size)).transpose(1, 2) for y in (q, k, v))
        if self.block.qk_norm:
            q, k = self.rms_norm(name + ".q_norm.weight", q), self.rms_norm(name + ".k_norm.weight", k)
        k, v = (y.repeat_interleave(self.heads // y.shape[1], 1) for y in (k, v))
        if self.block.positions == "rotary" and name.endswith("self_attn"):
            q, k = rotated(q), rotated(k)
        scores = (q @ k.transpose(2, 3) / math.sqrt(q.shape[-1])).masked_fill(~visible[:, None], -math.inf)
        self.attended[(*self.running, name)] = scores.softmax(-1), visible
        mixed = functional.scaled_dot_product_attention(q, k, v, visible[:, None]).transpose(1, 2).flatten(2)
        if self.scheme == "subln" and name.endswith("self_attn"):
            mixed = self.norm(name + ".inner_attn_ln", mixed)
        return self.linear(name + ".out_proj", mixed, self.dim)

    def feed_forward(self, name, x):
        hidden = self.linear(name + ".fc1", x, self.ffn_dim)
        if self.block.activation == "swiglu":
            hidden = hidden * functional.silu(self.linear(name + ".gate", x, self.ffn_dim))
        else:
            hidden = ACTIVATIONS[self.block.activation](hidden)
        if self.scheme == "subln":
            hidden = self.norm(name + ".ffn_layernorm", hidden)
        return self.linear(name + ".fc2", hidden, self.dim)

    def alpha(self, stack):
        n, m = self.layers["encoder"], self.layers["decoder"]
        if not (n and m):
            return (2 * (n + m)) ** 0.25
        return 0.81 * (n**4 * m) ** (1 / 16) if stack == "encoder" else (3 * m) ** 0.25

    def factors(self, name):
        """On a tensor's rate, and on its epsilon."""
        stack, kind, *_ = name.split(".")
        layers = self.layers[stack]
        if kind == "layers" and self.scheme == "completep":
            return 1, 1 / layers
        if kind == "layers" and self.scheme == "deepnorm-adam":
            alpha = layers * (1.5 if stack == "decoder" and self.layers["encoder"] else 1)
            return (1 / layers if "layer_norm" in name else 1), 1 / alpha
        return 1, 1

    def sublayer(self, stack, layer, block, blocks, x, layer_input, visible, memory):
        prefix = f"{stack}.layers.{layer}."
        norm = prefix + ("final" if block == "ffn" else block) + "_layer_norm"

        def f(y):
            if block == "ffn":
                return self.feed_forward(prefix + block, y)
            return self.attention(prefix + block, y, *((y, visible) if block == "self_attn" else memory))

        match self.scheme:
            case "prenorm" | "prenorm-rms" | "subln" | "prenorm-scaled":
                return x + f(self.norm(norm, x))
            case "prenorm-parallel":
                return x + f(self.norm(norm, layer_input))
            case "attn-res":
                sources = self.blocks + ([] if x is None else [x])
                u = f(self.norm(norm, self.mix(prefix + block + ".mix", sources) if len(sources) > 1 else sources[0]))
                return u if x is None else x + u
            case "completep":
                return x + f(self.norm(norm, x)) / self.layers[stack]
            case "deepnorm-adam":
                return self.norm(norm, len(blocks) * self.layers[stack] / 2 * x + f(x))
            case "olmo2":
                return x + self.norm(norm, f(x))
            case "rezero":
                return x + self.tensor(prefix + "residual_weight", 1, mean=0.3) * f(x)
            case "admin":
                return self.norm(norm, self.tensor(prefix + block + ".omega", self.dim, mean=1.5) * x + f(x))
            case "keel":
                total = (len(blocks) * self.layers[stack] if layer else 1) * x + f(self.norm(norm, x))
                return total if (layer, block) == (0, "self_attn") else self.norm(norm + "_outer", total)
            case "resi-dual":
                post_norm, total = x.chunk(2, -1)
                u = f(post_norm)
                return torch.cat([self.norm(norm, post_norm + u), total + u], -1)
            case "mhc":
                return self.hyper_connection(f"{prefix}{block}.mixing", x, lambda y: f(self.norm(norm, y)))
            case "branch-norm":
                return self.norm(norm, x + min(1, self.updates / (3 * (layer + 1))) * f(x))
            case "b2t" if block == "ffn":
                return self.norm(norm, layer_input + x + f(x))
        return self.norm(norm, (self.alpha(stack) if self.scheme == "deepnorm" else 1) * x + f(x))

    def hyper_connection(self, name, x, f):
        z = functional.rms_norm(x, x.shape[-1:], eps=1e-5)
        parts = (z @ self.tensor(name + ".weight", 24, 4 * self.dim).T).split([4, 4, 16], -1)
        pre, post, logits = (
            self.tensor(f"{name}.{kind}_scale", 1, mean=0.7) * zp + self.tensor(f"{name}.{kind}_bias", zp.shape[-1])
            for kind, zp in zip(("pre", "post", "matrix"), parts, strict=True)
        )
        m = logits.unflatten(-1, (4, 4)).exp()
        for _ in range(20):
            m = m / m.sum(-2, keepdim=True)
            m = m / m.sum(-1, keepdim=True)
        self.mixings[(*self.running, name)] = m
        h = x.unflatten(-1, (4, -1))
        u = f((pre.sigmoid()[..., None] * h).sum(-2))
        return (m @ h + 2 * post.sigmoid()[..., None] * u[..., None, :]).flatten(-2)

    def stack(self, stack, sentences, memory=None):
        tokens = pad(sentences, 0)
        length = tokens.shape[1]
        real = (torch.arange(length) < torch.tensor([len(s) for s in sentences])[:, None])[:, None]
        visible = real & torch.ones(length, length, dtype=torch.bool).tril() if stack == "decoder" else real
        if self.block.window:
            behind = torch.arange(length)[:, None] - torch.arange(length)
            visible = ((behind >= 0) & (behind < self.block.window)).expand(len(sentences), -1, -1)
        x = self.tensor(stack + ".embed_tokens.weight", self.vocab, self.dim)[tokens] * math.sqrt(self.dim)
        if self.block.positions == "sinusoidal":
            x = x + sinusoids(length, self.dim)
        if self.block.positions == "learned":
            x = x + self.tensor(stack + ".embed_positions.weight", 24, self.dim)[:length] * math.sqrt(self.dim)
        x = stack_input = x.repeat(1, 1, STREAMS.get(self.scheme, 1))
        blocks = ["self_attn", "encoder_attn", "ffn"] if memory else ["self_attn", "ffn"]
        for number in range(self.layers[stack]):
            layer = number % self.own_layers[stack]
            if number > 0 and layer == 0:
                x = self.last_mix(stack, number - 1)
                self.running = None
                x = (self.rms_norm(stack + ".loop_norm.weight", x) if self.block.loop_norm else x) + stack_input
            self.running = stack, number
            if self.scheme == "attn-res" and layer % math.ceil(self.own_layers[stack] / 8) == 0:
                self.blocks, x = [*self.blocks, x] if layer else [x], None
            layer_input = x
            for block in blocks:
                x = self.sublayer(stack, layer, block, blocks, x, layer_input, visible, memory)
            self.outputs[stack, number] = x, real[:, 0]
            self.sources[stack, number] = [*self.blocks, x]
        x = self.last_mix(stack, self.layers[stack] - 1)
        self.running = None
        return self.final_norm(stack, x), real

    def last_mix(self, stack, number):
        if self.scheme != "attn-res":
            return self.outputs[stack, number][0]
        return self.mix(f"{stack}.layers.{self.own_layers[stack] - 1}.ffn.output_mix", self.sources[stack, number])

    def final_norm(self, stack, x):
        if self.scheme == "resi-dual":
            return x[..., : self.dim] + self.norm(stack + ".layer_norm", x[..., self.dim :])
        if self.scheme == "mhc":
            return self.norm(stack + ".layer_norm", x.unflatten(-1, (4, -1)).mean(-2))
        return self.norm(stack + ".layer_norm", x) if self.scheme in FINAL_NORM else x

    def loss(self, sources, targets, smoothing=0.0, read_layer=None):
        """The output reads the last layer, or the one given."""
        last, labels = "decoder", targets
        if not self.layers["decoder"]:
            last, (x, _) = "encoder", self.stack("encoder", sources)
        elif not self.layers["encoder"]:
            x, _ = self.stack("decoder", [[1, *s, *t[:-1]] for s, t in zip(sources, targets, strict=True)])
            labels = [[-100] * len(s) + t for s, t in zip(sources, targets, strict=True)]
        else:
            x, _ = self.stack("decoder", [[1, *t[:-1]] for t in targets], self.stack("encoder", sources))
        if read_layer is not None:
            x = self.final_norm(last, self.last_mix(last, read_layer))
        logits = x @ self.tensor(last + ".output_projection.weight", self.vocab, self.dim).T
        return functional.cross_entropy(logits.flatten(0, 1), pad(labels, -100).flatten(), label_smoothing=smoothing)

    def token_similarity(self, stack, layer):
        means = []
        for x, real in zip(*self.outputs[stack, layer], strict=True):
            cosines = functional.cosine_similarity(x[real][:, None], x[real][None], dim=-1)
            if len(cosines) > 1:
                means.append(cosines[~torch.eye(len(cosines), dtype=torch.bool)].mean())
        return torch.stack(means).mean().item()

    def attention_entropy(self, stack, layer, name):
        weights, visible = self.attended[stack, layer, name]
        real = self.outputs[stack, layer][1]
        keys = visible.sum(-1).expand_as(real)
        entropy = torch.special.entr(weights).sum(-1).mean(1) / keys.double().log()
        return entropy[real & (keys > 1)].mean().item()

    def stream_gain(self, stack, layer):
        product = torch.eye(4).double()
        for (own_stack, own_layer, _), m in self.mixings.items():
            if own_stack == stack and own_layer >= layer:
                product = m @ product
        gains = torch.maximum(*(torch.linalg.matrix_norm(product, order) for order in (1, math.inf)))
        return gains[self.outputs[stack, layer][1]].mean().item()

    def contents(self, sources, targets):
        """What the layers hold, each figure in the order of the forward pass."""
        last = self.layers["decoder"] or self.layers["encoder"]
        return {
            "lens_loss": [self.loss(sources, targets, read_layer=layer).item() for layer in range(last)],
            "token_similarity": [self.token_similarity(*place) for place in self.outputs],
            "attention_entropy": [self.attention_entropy(*place) for place in self.attended],
            "stream_gain": [self.stream_gain(*place) for place in self.outputs if self.mixings],
        }


def pad(sentences, filler):
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sentences], True, filler).long()


def sinusoids(length, dim):
    angles = torch.arange(length).double()[:, None] / 10000 ** (torch.arange(0, dim, 2).double() / dim)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def rotated(x):
    """Each pair of features is a complex number, with its real part in the head's first half."""
    sines, cosines = sinusoids(*x.shape[-2:]).unflatten(1, (-1, 2)).unbind(-1)
    turned = torch.complex(*x.chunk(2, -1)) * torch.complex(cosines, sines)
    return torch.cat([turned.real, turned.imag], -1)
