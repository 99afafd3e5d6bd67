// The matrix product, cut to fit the caches. A block of b is packed into narrow panels, and stays in the
// second-level cache while a's rows pass it, a strip at a time.

template <typename T>
constexpr Index kPanelWidth = kTileVectors* kLanes<T>;
constexpr Index kStripRows = 48;  // whole tiles, and whole cache lines of a transposed a

/// Calls visit(col, width) for each panel: the widest that fit, and last any columns that fill no vector.
template <typename T, typename Visit>
HWY_INLINE void for_panels(Index cols, const Visit& visit) {
  for (Index col = 0, width = 0; col < cols; col += width) {
    const Index left = cols - col;
    width = left < kLanes<T> ? left : std::min(kPanelWidth<T>, left / kLanes<T> * kLanes<T>);
    visit(col, width);
  }
}

template <typename T>
Index packed_bytes(Index rows, Index cols) {
  return rows * whole_vectors<T>(cols) * Index{sizeof(T)};
}

/// The panel that starts at column `col` lies at to + col·b.rows.
template <Precision P, typename T>
void pack_panels(Matrix<const T> b, void* to) {
  // A few whole rows at a time if they are contiguous, so that the CPU sees the reads coming.
  const Index step = b.col_stride == 1 ? 16 : b.rows;
  for (Index row = 0; row < b.rows; row += step) {
    for_panels<T>(b.cols, [&](Index col, Index width) DEEPNET_LAMBDA {
      pack<P>(b.block(row, col, std::min(step, b.rows - row), width),
              static_cast<T*>(to) + col * b.rows + row * whole_vectors<T>(width));
    });
  }
}

/// A strip of a, copied to `to` if it must be rounded, or if it is transposed and will be read many times.
template <Precision P, typename T>
HWY_INLINE Matrix<const T> strip_of(Matrix<const T> a, Index columns_of_b, T* to) {
  const bool scattered =
      a.cols * a.col_stride * Index{sizeof(T)} > 128 << 10 && columns_of_b >= 4 * kPanelWidth<T>;
  if (!scattered && P == Precision::f32) return a;
  if (scattered || a.col_stride == 1) return pack<P>(a, to).block(0, 0, a.rows, a.cols);
  return pack<P>(a.transposed(), to).transposed().block(0, 0, a.rows, a.cols);
}

template <typename T>
constexpr Index kPrefetchStep = kAccumulators* kLanes<T>* kUnroll;

template <typename T>
HWY_INLINE Index prefetch_steps(const Matrix<T>& c, Index depth) {
  return c.rows * c.cols * depth / kPrefetchStep<T>;
}

/// Adds the terms of one block `b` of p.b, whose corner is at (k, first).
template <Precision P, typename T>
HWY_INLINE void multiply_block(const Product<T>& p, Matrix<const T> b, Index k, Index first,
                               Prefetcher& ahead) {
  const Workspace workspace = thread_workspace();
  // Rows that lie far apart crowd into a few of the first-level cache's sets.
  const bool crowded = b.rows * b.row_stride * Index{sizeof(T)} >= 32 << 10 && p.c.rows >= 32;
  const bool in_place = P == Precision::f32 && b.col_stride == 1 && b.cols % kLanes<T> == 0 && !crowded;
  // A shallow panel stays in the first-level cache, and so should meet more rows. So should a panel of packed
  // weights, because the next panel is fetched from memory meanwhile.
  const bool shallow = b.rows * Index{sizeof(T)} <= 512;
  const Index strip_rows = kStripRows * (p.packed_b != nullptr ? 4 : shallow ? 3 : 1);
  const bool one_strip = p.c.rows <= strip_rows;  // then a panel is packed just before its only use
  // If b is small enough to be in the cache already, its first tile may as well pack it.
  const bool tiles_pack = P == Precision::f32 && p.packed_b == nullptr && !in_place && b.col_stride == 1 &&
                          b.cols % kPanelWidth<T> == 0 &&
                          b.rows * b.row_stride * Index{sizeof(T)} <= 256 << 10;
  if (p.packed_b == nullptr && !in_place && !one_strip && !tiles_pack) pack_panels<P>(b, workspace.block);
  const auto panel_of_b = [&](Index row, Index col, Index width) DEEPNET_LAMBDA {
    const Index padded = whole_vectors<T>(width);
    if (p.packed_b != nullptr)
      return matrix(static_cast<const T*>(p.packed_b) + (first + col) * p.b.rows + k * padded, b.rows,
                    padded);
    if (in_place || (tiles_pack && row == 0)) return b.block(0, col, b.rows, width);
    if (one_strip) return pack<P>(b.block(0, col, b.rows, width), static_cast<T*>(workspace.block));
    return matrix(static_cast<const T*>(workspace.block) + col * b.rows, b.rows, padded);
  };

  for (Index row = 0; row < p.c.rows; row += strip_rows) {
    const Index rows = std::min(strip_rows, p.c.rows - row);
    const Matrix<const T> a =
        strip_of<P>(p.a.block(row, k, rows, b.rows), b.cols, static_cast<T*>(workspace.strip));
    for_panels<T>(b.cols, [&](Index col, Index width) DEEPNET_LAMBDA {
      const Panel<T> panel{.c = p.c.block(row, first + col, rows, width),
                           .a = a,
                           .b = panel_of_b(row, col, width),
                           .accumulate = p.accumulate || k > 0,
                           .bias = p.bias != nullptr ? p.bias + first + col : nullptr,
                           .relu = p.relu && k + b.rows == p.b.rows};
      if (p.packed_b != nullptr) {
        const Index bytes = width * Index{sizeof(T)};
        const Upcoming next_panel(panel.b.data, p.b.rows * bytes, b.rows * bytes);
        ahead = Prefetcher(next_panel, prefetch_steps(panel.c, b.rows));
      }
      if (tiles_pack && row == 0)
        return multiply_and_pack(panel, ahead,
                                 static_cast<T*>(workspace.block) + (one_strip ? 0 : col * b.rows));
      if (width < kLanes<T>) return multiply_tail(panel, ahead);
      multiply_panel(panel, ahead);
    });
  }
}

template <Precision P, typename T>
HWY_NOINLINE void product_in_blocks(const Product<T>& p, Prefetcher& ahead) {
  const Index numbers = block_bytes() / Index{sizeof(T)};
  // A deeper block goes over c fewer times. But it is narrower, and a transposed a is copied for each.
  // The bits depend on the depth, so the cache's size has no say in it.
  const Index most_depth = kManyRegisters && p.a.col_stride == 1 ? 512 : 256;
  const Index most_cols =
      p.packed_b != nullptr ? p.c.cols : numbers / most_depth / kPanelWidth<T> * kPanelWidth<T>;
  for (Index col = 0; col < p.c.cols; col += most_cols) {
    const Index cols = std::min(most_cols, p.c.cols - col);
    for (Index k = 0; k == 0 || k < p.b.rows; k += most_depth)
      multiply_block<P>(p, p.b.block(k, col, std::min(most_depth, p.b.rows - k), cols), k, col, ahead);
  }
}

template <typename T, Precision P = Precision::f32>
HWY_INLINE void product(const Product<T>& p) {
  const bool one_panel = P == Precision::f32 && p.b.col_stride == 1 && p.c.cols % kLanes<T> == 0 &&
                         p.c.cols <= kPanelWidth<T> && p.a.cols <= 256;
  Prefetcher ahead(p.upcoming, prefetch_steps(p.c, p.a.cols));
  if (one_panel) return multiply_panel<kTileVectors, T>({p.c, p.a, p.b, p.accumulate, p.bias, p.relu}, ahead);
  product_in_blocks<P>(p, ahead);
}

template <typename T, Precision P = Precision::f32>
constexpr Multiplier<T> kMultiplier{product<T, P>, packed_bytes<T>, pack_panels<P, T>, kPrefetchStep<T>};
