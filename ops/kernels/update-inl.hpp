// Clipping, weight decay, Adam or SGD, and the norms for the log, in one pass over memory.

template <typename T>
UpdateSquares update(const Update<T>& arguments, bool measure) {
  const Update<T> u = arguments;  // a copy, which no store can alias
  const T least_to_square = std::sqrt(std::numeric_limits<T>::min() / (1 - u.beta2));
  WideSum<T> weight_squares;
  WideSum<T> change_squares;
  for_vectors<T>(u.count, [&](auto io, Index i) DEEPNET_LAMBDA {
    Vector<T> direction = hn::Mul(io.load(u.g + i), splat(u.clip));
    if (u.m != nullptr) {
      const Vector<T> g = flushed<T>(direction);
      const Vector<T> to_square = flushed(g, least_to_square);
      const Vector<T> m =
          flushed<T>(hn::MulAdd(io.load(u.m + i), splat(u.beta1), hn::Mul(g, splat(1 - u.beta1))));
      const Vector<T> v = flushed<T>(hn::MulAdd(io.load(u.v + i), splat(u.beta2),
                                                hn::Mul(hn::Mul(to_square, splat(1 - u.beta2)), to_square)));
      io.store(m, u.m + i);
      io.store(v, u.v + i);
      direction = hn::Div(m, hn::MulAdd(hn::Sqrt(v), splat(u.v_correction), splat(u.epsilon)));
    }
    const Vector<T> before = io.load(u.w + i);
    const Vector<T> after = hn::NegMulAdd(direction, splat(u.rate), hn::Mul(before, splat(u.decay)));
    io.store(after, u.w + i);
    if (measure) {
      const Vector<T> change = hn::Sub(after, before);
      weight_squares.add(after, after);
      change_squares.add(change, change);
    }
  });
  return {weight_squares.total(), change_squares.total()};
}
