// A generator as the kernel reads it. program.py writes these fields, in this order.
//
// A sequence has one row of numbers, which holds its state and then its scratch space. A `Slot` is
// a place in that row.
#pragma once

#include <vector>

#include "gemm.h"

namespace seqwgan {

using Real = SEQWGAN_REAL;
using Slot = Index;

struct Reader {
  const Index* code;
  const Real* data;

  Index next() { return *code++; }
  const Real* reals() { return data + next(); }
  Real real() { return *reals(); }
  std::vector<Index> integers() {
    const Index count = next();
    code += count;
    return {code - count, code};
  }
  template <class Part>
  std::vector<Part> parts() {
    std::vector<Part> found;
    for (Index count = next(); count > 0; --count) found.push_back(Part{*this});
    return found;
  }
};

// Each part is read by its default initialisers, which run in order.
struct Term {
  Reader& in;
  Slot source = in.next();
  Index depth = in.next();
  const Real* weights = in.reals();  // in panels
};

struct Linear {
  Reader& in;
  Slot target = in.next();
  Index width = in.next();
  const Real* bias = in.reals();
  std::vector<Term> terms = in.parts<Term>();
};

struct Recurrent {
  Reader& in;
  Index size = in.next();
  Slot h = in.next(), c = in.next();
  std::vector<Linear> gates = in.parts<Linear>();  // an LSTM's; or a GRU's of its input, and state
};

// A column's own network, whose last layer is `out`.
struct Network {
  Reader& in;
  Linear first{in}, second{in}, out{in};
};

// Adds a row of `penalties`, chosen by an earlier column's code, to the logits.
struct Pairs {
  Reader& in;
  Slot code = in.next();
  const Real* penalties = in.reals();
};

struct Process {
  Reader& in;
  Slot state = in.next();
  Index states = in.next(), horizon = in.next();
  const Real *following = in.reals(), *allowed = in.reals(), *ahead = in.reals();
};

struct Category {
  Reader& in;
  Index position = in.next(), size = in.next(), blank_code = in.next(), is_static = in.next();
  Slot code = in.next(), features = in.next();
  Network network{in};  // to the logits, and then to the odds of staying
  std::vector<Pairs> pairs = in.parts<Pairs>();
  std::vector<Index> other_flags = in.integers();  // the slots of their codes, if this is the last
  std::vector<Process> process = in.parts<Process>();
};

struct Regression {
  Reader& in;
  const Real* intercepts = in.reals();
  Real residual = in.real(), below = in.real(), above = in.real();
};

struct Component {
  Reader& in;
  Real on_regression = in.real(), on_last = in.real(), on_trend = in.real(), unit = in.real();
};

struct Number {
  Reader& in;
  Index position = in.next(), is_static = in.next(), direction = in.next();
  Slot features = in.next();
  Network network{in};  // to the logits, then the components' shifts, then their log scales
  Linear linear{in};    // to the two regressions, the effects and the drift
  Regression usual{in}, second{in};
  std::vector<Component> components = in.parts<Component>();
  std::vector<Pairs> pairs = in.parts<Pairs>();
  std::vector<Index> at_least = in.integers(), at_most = in.integers();
  Index mass_count = in.next(), has_ramps = in.next(), lattice_size = in.next();
  const Real *masses = in.reals(), *lattice = in.reals(), *borders = in.reals();
  Real mean = in.real(), scale = in.real(), spacing = in.real(), origin = in.real();
  Real step = in.real(), lower = in.real(), upper = in.real(), least = in.real();
  Real greatest = in.real(), turn = in.real(), margin = in.real();
  Real least_scale = in.real();
  Real low_limit = in.real(), high_limit = in.real(), overshoot = in.real();
};

struct Program {
  Reader& in;
  Index state_size = in.next(), row_size = in.next(), given_size = in.next(), width = in.next();
  Slot before = in.next(), given = in.next(), label = in.next(), is_first = in.next();
  Slot left = in.next(), last = in.next(), blank = in.next(), values = in.next();
  Real far = in.real(), impossible = in.real();
  Real goes_on = in.real(), process_weight = in.real();
  std::vector<Recurrent> layers = in.parts<Recurrent>();
  std::vector<Category> categories = in.parts<Category>();
  std::vector<Number> numbers = in.parts<Number>();

  // From `last` on come the numbers' last values, their last changes, and their new changes.
  Slot last_change() const { return last + numbers.size(); }
  Slot change() const { return last + 2 * numbers.size(); }
};

}  // namespace seqwgan
