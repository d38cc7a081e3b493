// One step of each cell, with its first and second derivatives.
//
// A prefix d marks an adjoint, t a tangent and j an injection; _p means the previous step.
// ../reference_cells.py holds the same arithmetic under the same names, and says what each does.
#pragma once

#include <array>

#include "activations.h"

namespace seqwgan {

template <class V, int kSlots>
struct Step {
  std::array<V, kSlots> gates;
  V c, c_p;
};

template <class V, int kSlots>
struct StepOutputs {
  std::array<V, kSlots> gates;
  V h, c;
};

template <class V, int kSlots>
struct StepAdjoints {
  std::array<V, kSlots> da;
  V dc_p;
};

template <class V, int kSlots>
struct StepTangents {
  V th, tc;
  std::array<V, kSlots> ja;
  V jc_p;
};

// Gate g of the input's projection feeds slot g, and gate g of the hidden state's feeds slot
// hidden_slot(g). Where those are the same, the two projections share one buffer.
template <int kGateCount>
struct SummedGates {
  static constexpr int kGates = kGateCount, kSlots = kGateCount;
  static constexpr int hidden_slot(int gate) { return gate; }
};

struct Lstm : SummedGates<4> {
  template <class V>
  static SEQWGAN_INLINE StepOutputs<V, 4> forward(const std::array<V, 4>& a, V c_p) {
    const V i = sigmoid(a[0]), f = sigmoid(a[1]), g = tanh(a[2]), o = sigmoid(a[3]);
    const V c = f * c_p + i * g;
    return {{i, f, g, o}, o * tanh(c), c};
  }

  template <class V>
  static SEQWGAN_INLINE StepAdjoints<V, 4> reverse(const Step<V, 4>& step, V dh, V dc) {
    const auto [i, f, g, o] = step.gates;
    const V c_p = step.c_p, u = tanh(step.c);
    dc += dh * o * (1 - u * u);
    return {{dc * g * (i * (1 - i)), dc * c_p * (f * (1 - f)), dc * i * (1 - g * g),
             dh * u * (o * (1 - o))},
            dc * f};
  }

  template <class V>
  static SEQWGAN_INLINE StepTangents<V, 4> tangent(const Step<V, 4>& step, V dh, V dc,
                                                   const std::array<V, 4>& ta, V tc_p) {
    const auto [i, f, g, o] = step.gates;
    const V c_p = step.c_p, u = tanh(step.c);
    const V si = i * (1 - i), sf = f * (1 - f), sg = 1 - g * g, so = o * (1 - o), su = 1 - u * u;
    const V ti = si * ta[0], tf = sf * ta[1], tg = sg * ta[2], to = so * ta[3];
    const V tc = f * tc_p + tf * c_p + ti * g + i * tg;
    dc += dh * o * su;
    const V jc = dh * su * (to - 2 * o * u * tc);
    return {to * u + o * su * tc,
            tc,
            {dc * ((1 - 2 * i) * ti * g + si * tg) + jc * g * si,
             dc * ((1 - 2 * f) * tf * c_p + sf * tc_p) + jc * c_p * sf,
             dc * (sg * ti - 2 * i * g * tg) + jc * i * sg,
             dh * ((1 - 2 * o) * to * u + so * su * tc)},
            dc * tf + jc * f};
  }
};

// Slots r, z, n, m: the reset gate scales m, the hidden part of n, so the two stay apart.
struct Gru {
  static constexpr int kGates = 3, kSlots = 4;
  static constexpr int hidden_slot(int gate) { return gate == 2 ? 3 : gate; }

  template <class V>
  static SEQWGAN_INLINE StepOutputs<V, 4> forward(const std::array<V, 4>& a, V c_p) {
    const V r = sigmoid(a[0]), z = sigmoid(a[1]), m = a[3];
    const V n = tanh(a[2] + r * m);
    const V h = n + z * (c_p - n);
    return {{r, z, n, m}, h, h};
  }

  template <class V>
  static SEQWGAN_INLINE StepAdjoints<V, 4> reverse(const Step<V, 4>& step, V dh, V dc) {
    const auto [r, z, n, m] = step.gates;
    const V d = dh + dc, dn = d * (1 - z) * (1 - n * n);
    return {{dn * m * (r * (1 - r)), d * (step.c_p - n) * (z * (1 - z)), dn, dn * r}, d * z};
  }

  template <class V>
  static SEQWGAN_INLINE StepTangents<V, 4> tangent(const Step<V, 4>& step, V dh, V dc,
                                                   const std::array<V, 4>& ta, V tc_p) {
    const auto [r, z, n, m] = step.gates;
    const V d = dh + dc, sr = r * (1 - r), sz = z * (1 - z), sn = 1 - n * n, gap = step.c_p - n;
    const V tr = sr * ta[0], tz = sz * ta[1], tm = ta[3];
    const V tn = sn * (ta[2] + tr * m + r * tm);
    const V th = tn + z * (tc_p - tn) + tz * gap;
    const V dn = d * (1 - z) * sn;
    const V jn = -d * (tz * sn + 2 * (1 - z) * n * tn);
    return {th,
            th,
            {jn * m * sr + dn * (tm * sr + m * (1 - 2 * r) * tr),
             d * ((tc_p - tn) * sz + gap * (1 - 2 * z) * tz), jn, jn * r + dn * tr},
            d * tz};
  }
};

struct Tanh : SummedGates<1> {
  template <class V>
  static SEQWGAN_INLINE StepOutputs<V, 1> forward(const std::array<V, 1>& a, V) {
    const V h = tanh(a[0]);
    return {{h}, h, h};
  }

  template <class V>
  static SEQWGAN_INLINE StepAdjoints<V, 1> reverse(const Step<V, 1>& step, V dh, V dc) {
    return {{(dh + dc) * (1 - step.c * step.c)}, V{}};
  }

  template <class V>
  static SEQWGAN_INLINE StepTangents<V, 1> tangent(const Step<V, 1>& step, V dh, V dc,
                                                   const std::array<V, 1>& ta, V) {
    const V th = (1 - step.c * step.c) * ta[0];
    return {th, th, {-2 * (dh + dc) * step.c * th}, V{}};
  }
};

struct Relu : SummedGates<1> {
  template <class V>
  static SEQWGAN_INLINE StepOutputs<V, 1> forward(const std::array<V, 1>& a, V) {
    const V h = a[0] <= 0 ? V{} : a[0];
    return {{h}, h, h};
  }

  template <class V>
  static SEQWGAN_INLINE StepAdjoints<V, 1> reverse(const Step<V, 1>& step, V dh, V dc) {
    return {{step.c <= 0 ? V{} : dh + dc}, V{}};
  }

  template <class V>
  static SEQWGAN_INLINE StepTangents<V, 1> tangent(const Step<V, 1>& step, V, V,
                                                   const std::array<V, 1>& ta, V) {
    const V th = step.c <= 0 ? V{} : ta[0];
    return {th, th, {V{}}, V{}};
  }
};

}  // namespace seqwgan
