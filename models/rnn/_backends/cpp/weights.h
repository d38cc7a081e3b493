// A layer's two projections, a = z W' + b, with z the input or the hidden state: the weights
// packed for the products, and their gradients.
//
// The bias is one more column of W, and z ends in a 1 to match.
#pragma once

#include "call.h"
#include "products.h"
#include "transpose.h"
#include "workspace.h"

namespace seqwgan {

// A share of some job: part `index` of `count`.
struct Part {
  Index index, count;

  Index begin(Index size) const { return size * index / count; }
  Index end(Index size) const { return size * (index + 1) / count; }
};

// A matrix stored panel after panel, so that a product reads it in order.
template <class Real>
class Packed {
 public:
  Packed() = default;
  Packed(Workspace& workspace, Index depth, Index width)
      : data_(workspace.take<Real>(depth * round_up(width, kPanel<Real>))),
        depth_(depth),
        width_(width) {}

  // Calls write(to, first_column, columns) for each panel of this part; `to` has kPanel columns.
  template <class Write>
  void fill(Part part, Write write) const {
    const Index panels = ceil_div(width_, kPanel<Real>);
    for (Index panel = part.begin(panels); panel < part.end(panels); ++panel) {
      const Index first = panel * kPanel<Real>;
      const Index columns = std::min<Index>(kPanel<Real>, width_ - first);
      Real* to = data_ + first * depth_;
      if (columns < kPanel<Real>) std::fill_n(to, kPanel<Real> * depth_, Real(0));
      write(Rows<Real>{to, kPanel<Real>}, first, columns);
      Products<Real>::prepare({to, kPanel<Real>}, depth_);
    }
  }

  void multiply(Rows<Real> left, Rows<Real> out, Index rows, Mode mode, Prefetch& prefetch) const {
    const Right<Real> right{data_, kPanel<Real> * depth_, kPanel<Real>};
    Products<Real>::by_panels(left, right, out, rows, width_, depth_, mode, prefetch);
  }

 private:
  Real* data_ = nullptr;
  Index depth_ = 0, width_ = 0;
};

template <class Real>
Rows<Real> rows_of(View matrix) {
  return {matrix.at<Real>(0, 0), matrix.row_stride};
}

struct Projection {
  View weight, bias;  // (width, depth) and (width)
  Index width, depth;
};

// From z to pre-activations.
template <class Real>
class Push {
 public:
  Push(Workspace& workspace, Projection projection) : of_(projection) {
    if (of_.weight) packed_ = Packed<Real>(workspace, of_.depth + bool(of_.bias), of_.width);
  }

  void pack(Part part) const {
    packed_.fill(part, [&](Rows<Real> to, Index first, Index columns) {
      transpose(to, rows_of<Real>(of_.weight).from(first), columns, of_.depth);
      if (of_.bias) copy(to[of_.depth], of_.bias.template at<Real>(0, 0) + first, columns);
    });
  }

  void operator()(Rows<Real> z, Rows<Real> a, Index rows, Mode mode, Prefetch& prefetch) const {
    packed_.multiply(z, a, rows, mode, prefetch);
  }

 private:
  Projection of_;
  Packed<Real> packed_;
};

// From the pre-activations' gradient back to z's.
template <class Real>
class Pull {
 public:
  Pull(Workspace& workspace, Projection projection) : of_(projection) {
    if (of_.weight) packed_ = Packed<Real>(workspace, of_.width, of_.depth);
  }

  void pack(Part part) const {
    packed_.fill(part, [&](Rows<Real> to, Index first, Index columns) {
      const Rows<Real> weight = rows_of<Real>(of_.weight);
      for (Index i = 0; i < of_.width; ++i) copy(to[i], weight[i] + first, columns);
    });
  }

  void operator()(Rows<Real> da, Rows<Real> dz, Index rows, Prefetch& prefetch) const {
    packed_.multiply(da, dz, rows, Mode::kSet, prefetch);
  }

 private:
  Projection of_;
  Packed<Real> packed_;
};

// The sum of z' da over all steps and rows. Each worker has its own total, transposed.
template <class Real>
class WeightGradient {
 public:
  WeightGradient(Workspace& workspace, Projection gradient, Index workers)
      : of_(gradient), height_(of_.depth + bool(of_.bias)), workers_(workers) {
    if (of_.weight) totals_ = workspace.rows<Real>(workers * height_, of_.width);
  }

  void add(Index worker, Rows<Real> z, Rows<Real> da, Index rows, Mode mode,
           Prefetch& prefetch) const {
    const Rows<Real> total = totals_.from(worker * height_);
    Products<Real>::outer_sum(z, da, total, height_, of_.width, rows, mode, prefetch);
  }

  void write(Part part) const {
    const Index panels = ceil_div(of_.width, kPanel<Real>);
    for (Index panel = part.begin(panels); panel < part.end(panels); ++panel) {
      const Index first = panel * kPanel<Real>;
      const Index columns = std::min<Index>(kPanel<Real>, of_.width - first);
      const Rows<Real> total{totals_.data + first, totals_.stride};
      for (Index i = 0; i < height_; ++i) {
        for (Index worker = 1; worker < workers_; ++worker) {
          const Real* other = total[worker * height_ + i];
          for (Index j = 0; j < columns; j += kLanes<Real>) {
            store(total[i] + j, load(total[i] + j) + load(other + j));
          }
        }
      }
      transpose(rows_of<Real>(of_.weight).from(first), total, of_.depth, columns);
      if (of_.bias) copy(of_.bias.template at<Real>(0, 0) + first, total[of_.depth], columns);
    }
  }

 private:
  Projection of_;
  Index height_, workers_;
  Rows<Real> totals_ = {};
};

}  // namespace seqwgan
