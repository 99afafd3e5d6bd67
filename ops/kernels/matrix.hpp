#pragma once

#include "engine/tensor.hpp"

namespace deepnet::kernels {

/// The numbers in the widest vector of any instruction set.
inline constexpr Index kMostLanes = 16;

/// A matrix whose rows, or whose columns, are contiguous.
template <typename T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 1;

  operator Matrix<const T>() const { return {data, rows, cols, row_stride, col_stride}; }
  T& operator()(Index row, Index col) const { return data[row * row_stride + col * col_stride]; }
  Matrix transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  Matrix block(Index row, Index col, Index height, Index width) const {
    return {data + row * row_stride + col * col_stride, height, width, row_stride, col_stride};
  }
};

template <typename T>
Matrix<T> matrix(T* data, Index rows, Index cols) {
  return {data, rows, cols, cols, 1};
}
template <typename T>
Matrix<T> matrix(const View<T>& view) {
  return matrix(view.data(), view.rows(), view.cols());
}

}  // namespace deepnet::kernels
