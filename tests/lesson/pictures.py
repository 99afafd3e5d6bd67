"""Draws a page's pictures from the commands that come before them. A picture's title names the report's figure."""

import re

BLOCK = re.compile(r"^```sh\n(.*?)^```(.*?)(?=^```sh|\Z)", re.MULTILINE | re.DOTALL)
PICTURE = re.compile(r'\]\((images/\S+) "(.+?)"\)')
# The chapter on real models has its pictures from its own two reports.
REAL_MODELS = {"grad_norm": "gradient", "token_similarity": "similarity", "skipped": "skipped"}


def drawing_commands(page, docs):
    for inputs, state in re.findall(r"^deepnet report (.+) --output (fresh|trained)\.html", page, re.MULTILINE):
        for figure, name in REAL_MODELS.items():
            path = docs / f"images/real-{state}-{name}.svg"
            if path.name in page:
                yield f"deepnet report {inputs} --figure probe-{figure} --output {path} --overwrite"
    for number, (block, after) in enumerate(BLOCK.findall(page)):
        if not (pictures := PICTURE.findall(after)):
            continue
        commands = block.replace("\\\n", "").splitlines()
        # A probe goes by its file's name, and a run by its folder's.
        names = [run_name(command, commands) for command in commands]
        lines = [
            f"{named(command, name)} --json > {i}/{name}.json"
            for i, (command, name) in enumerate(zip(commands, names, strict=True))
        ]
        inputs = " ".join(f"{i}/{name}.json" for i, name in enumerate(names))
        lines += [
            f"deepnet report {inputs} --figure {figure} --output {docs}/{path} --overwrite" for path, figure in pictures
        ]
        yield "\n".join(f"mkdir -p drawn{number}/{{0..9}} && cd drawn{number} && {line}" for line in lines)


def flags_of(command):
    return dict(re.findall(r"--(\S+) (?!--)(\S+)", command))


def run_name(command, commands):
    """Its scheme, and the rate and warm-up too if another command has that scheme."""
    flags = flags_of(command)
    scheme = flags.get("scheme", "run")
    if "lr" not in flags or sum(flags_of(other).get("scheme") == scheme for other in commands) == 1:
        return scheme
    return f"{scheme}-{flags['lr']}-{flags['warmup-updates']}"


def named(command, name):
    return f"{command} --save-dir {name}" if " train " in command and "--save-dir" not in command else command
