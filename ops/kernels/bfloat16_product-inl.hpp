// The bfloat16 product, cut to fit the caches as product-inl.hpp cuts the float one.

/// A strip of a times a block of b, both packed, and the part of c that takes the sums.
struct Strip {
  Matrix<float> c;
  const Square* a;
  const Square* b;
  Index deep;      ///< the squares to go through along k
  Index b_stride;  ///< from a square of b to that of the next 16 columns
  bool accumulate;
  const float* bias;
  bool relu;

  /// Finishes the sums of row `row`, in the 16 columns from `col` or those of them that `lanes` keeps.
  HWY_INLINE void store(__m512 sums, Index row, Index col, __mmask16 lanes) const {
    float* to = c.data + row * c.row_stride + col;
    if (accumulate) {
      sums = _mm512_add_ps(sums, _mm512_maskz_loadu_ps(lanes, to));
    } else if (bias != nullptr) {
      sums = _mm512_add_ps(sums, _mm512_maskz_loadu_ps(lanes, bias + col));
    }
    if (relu) sums = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(sums, _mm512_setzero_ps(), _CMP_NLT_UQ), sums);
    _mm512_mask_storeu_ps(to, lanes, sums);
  }
};

/// `Tiles` multiplies strips of up to Tiles::kStripRows rows, and prefetches once in Tiles::kStepSize
/// multiply-adds.
template <typename Tiles>
HWY_INLINE void product(const Product<float>& p) {
  // Not by the cache's size, since the bits depend on where a sum is cut.
  constexpr Index kMostDepth = 512;
  const Index most_cols = block_bytes() / packed_bytes(kMostDepth, kPackedColumns) * kPackedColumns;
  const Workspace workspace = thread_workspace();
  auto* const strip = static_cast<Square*>(workspace.strip);
  Prefetcher ahead(p.upcoming, p.c.rows * p.c.cols * p.b.rows / Tiles::kStepSize);

  for (Index col = 0; col < p.c.cols; col += most_cols) {
    const Index cols = std::min(most_cols, p.c.cols - col);
    for (Index k = 0; k == 0 || k < p.b.rows; k += kMostDepth) {
      const Index depth = std::min(kMostDepth, p.b.rows - k);
      const auto* b = static_cast<const Square*>(workspace.block);
      Index b_stride = squares_deep(depth);
      if (p.packed_b != nullptr) {
        b_stride = squares_deep(p.b.rows);
        b = static_cast<const Square*>(p.packed_b) + col / kSide * b_stride + k / kTerms;
      } else {
        pack_b(p.b.block(k, col, depth, cols), workspace.block);
      }
      for (Index row = 0; row < p.c.rows; row += Tiles::kStripRows) {
        const Index rows = std::min(Tiles::kStripRows, p.c.rows - row);
        pack<Operand::a>(p.a.block(row, k, rows, depth), strip);
        Tiles::multiply({.c = p.c.block(row, col, rows, cols),
                         .a = strip,
                         .b = b,
                         .deep = squares_deep(depth),
                         .b_stride = b_stride,
                         .accumulate = p.accumulate || k > 0,
                         .bias = p.bias != nullptr ? p.bias + col : nullptr,
                         .relu = p.relu && k + depth == p.b.rows},
                        ahead);
      }
    }
  }
}
