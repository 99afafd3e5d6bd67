// Rotary positions: (a, b) ← (a·cos − b·sin, b·cos + a·sin), with a in a head's first half and b in its
// second.

template <typename T>
void rotate(const Turn<T>& arguments, T* out) {
  const Turn<T> turn = arguments;  // a copy, which no store can alias
  const Index size = turn.angles.cols + turn.still;
  const Index half = turn.angles.cols / 2;
  const Index turned = turn.heads * size;
  const Index copied = turn.still > 0 ? 0 : turned;  // from this column on
  for (Index r = 0; r < turn.x.rows; ++r) {
    const T* x = &turn.x(r, 0);
    T* y = out + r * turn.x.cols;
    for_vectors<T>(turn.x.cols - copied, [&](auto io, Index i) DEEPNET_LAMBDA {
      io.store(io.load(x + copied + i), y + copied + i);
    });
    for_vectors<T>(half, [&](auto io, Index i) DEEPNET_LAMBDA {
      const Vector<T> cosine = io.load(&turn.angles(r, i));
      const Vector<T> sine = hn::Mul(io.load(&turn.angles(r, half + i)), splat(turn.direction));
      for (Index at = i; at < turned; at += size) {
        const Vector<T> a = io.load(x + at);
        const Vector<T> b = io.load(x + at + half);
        io.store(hn::NegMulAdd(b, sine, hn::Mul(a, cosine)), y + at);
        io.store(hn::MulAdd(a, sine, hn::Mul(b, cosine)), y + at + half);
      }
    });
  }
}
