// Vectors as wide as the CPU allows, through the vector extensions of GCC and Clang.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#define SEQWGAN_INLINE inline __attribute__((always_inline))
#define SEQWGAN_LAMBDA __attribute__((always_inline))
#define SEQWGAN_UNROLL _Pragma("GCC unroll 32")

namespace seqwgan {

using Index = std::int64_t;

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif
constexpr int kLineBytes = 64;

template <class Real>
struct VectorOf {
  typedef Real Type __attribute__((vector_size(kVectorBytes)));
  typedef Real Unaligned __attribute__((vector_size(kVectorBytes), aligned(alignof(Real))));
};
template <class Real>
using Vec = typename VectorOf<Real>::Type;
template <class Real>
constexpr int kLanes = kVectorBytes / sizeof(Real);

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

template <class Real>
SEQWGAN_INLINE Vec<Real> load(const Real* p) {
  return *reinterpret_cast<const typename VectorOf<Real>::Unaligned*>(p);
}

template <class Real>
SEQWGAN_INLINE void store(Real* p, Vec<Real> v) {
  *reinterpret_cast<typename VectorOf<Real>::Unaligned*>(p) = v;
}

// One vector's worth of a row. Only a row's last vector can be partial, and it then touches
// nothing beyond the row's end.
template <class Real, bool kPartial>
struct Lanes {
  Index offset;
  int count;

  SEQWGAN_INLINE Vec<Real> load(const Real* row) const {
    if constexpr (!kPartial) return seqwgan::load(row + offset);
#if defined(__AVX512F__)
    return (Vec<Real>)_mm512_maskz_loadu_ps(mask(), row + offset);
#elif defined(__AVX2__)
    return (Vec<Real>)_mm256_maskload_ps(reinterpret_cast<const float*>(row + offset), mask());
#else
    Vec<Real> v = {};
    std::memcpy(&v, row + offset, count * sizeof(Real));
    return v;
#endif
  }

  SEQWGAN_INLINE void store(Real* row, Vec<Real> v) const {
    if constexpr (!kPartial) return seqwgan::store(row + offset, v);
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(row + offset, mask(), (__m512)v);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(reinterpret_cast<float*>(row + offset), mask(), (__m256)v);
#else
    std::memcpy(row + offset, &v, count * sizeof(Real));
#endif
  }

 private:
  // Masks count 32-bit words, so one form serves float and double.
  int words() const { return count * int(sizeof(Real) / 4); }
#if defined(__AVX512F__)
  __mmask16 mask() const { return (1u << words()) - 1; }
#elif defined(__AVX2__)
  __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words()), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif
};

template <class Real, class Body>
SEQWGAN_INLINE void for_lanes(Index width, Body&& body) {
  Index j = 0;
  for (; j + kLanes<Real> <= width; j += kLanes<Real>) body(Lanes<Real, false>{j, kLanes<Real>});
  if (j < width) body(Lanes<Real, true>{j, int(width - j)});
}

// Copies a row. A null source stands for zeros.
template <class Real>
SEQWGAN_INLINE void copy(Real* to, const Real* from, Index width) {
  for_lanes<Real>(width, [&](auto lanes) SEQWGAN_LAMBDA {
    lanes.store(to, from ? lanes.load(from) : Vec<Real>{});
  });
}

template <class Real>
SEQWGAN_INLINE void add(Real* to, const Real* from, Index width) {
  for_lanes<Real>(width, [&](auto lanes) SEQWGAN_LAMBDA {
    lanes.store(to, lanes.load(to) + lanes.load(from));
  });
}

// Gradients that vanish over a long sequence turn denormal, which is slow on many CPUs. This
// flushes them to zero on the current thread and gives the caller's mode back afterwards.
class FlushDenormals {
 public:
  FlushDenormals() : before_(get()) { set(before_ | kFlush); }
  ~FlushDenormals() { set(before_); }
  FlushDenormals(const FlushDenormals&) = delete;

 private:
#if defined(__SSE2__)
  static constexpr std::uint64_t kFlush = 0x8040;  // MXCSR: flush to zero, denormals are zero
  static std::uint64_t get() { return _mm_getcsr(); }
  static void set(std::uint64_t mode) { _mm_setcsr(unsigned(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlush = 1 << 24;  // FPCR.FZ
  static std::uint64_t get() {
    std::uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kFlush = 0;
  static std::uint64_t get() { return 0; }
  static void set(std::uint64_t) {}
#endif
  std::uint64_t before_;
};

}  // namespace seqwgan
