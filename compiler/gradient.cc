#include "compiler/gradient.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <ranges>

#include "ir/builder.h"

namespace moose {
namespace {

using Operation = Expression::Operation;
using Kind = Derivative::Kind;

bool IsReal(const Type& type) { return (kFixed | kFloats).Has(type.dtype); }

// What the loss is computed from, as far as it is newer than a variable; oldest first.
std::vector<Expression> Ancestors(const Expression& loss, uint64_t oldest) {
  std::vector<Expression> found = {loss};
  absl::flat_hash_set<const Operation*> seen = {&*loss};
  for (size_t next = 0; next < found.size(); ++next) {
    for (const Expression& operand : (*found[next]).operands) {
      if (operand->serial >= oldest && seen.insert(&*operand).second) found.push_back(operand);
    }
  }
  std::ranges::sort(found, {}, [](const Expression& x) { return x->serial; });
  return found;
}

class BackwardPass {
 public:
  BackwardPass(const Expression& loss, std::span<const Expression> variables) : loss_(loss) {
    uint64_t oldest = loss->serial;
    for (const Expression& variable : variables) {
      oldest = std::min(oldest, variable->serial);
      varying_.insert(&*variable);
    }
    absl::flat_hash_set<const Operation*> needed = {&*loss};
    std::vector<Expression> ancestors = Ancestors(loss, oldest);
    for (const Expression& z : ancestors) {
      if (!Inputs(z).empty()) varying_.insert(&*z);
    }
    for (const Expression& z : ancestors | std::views::reverse) {
      const std::vector<size_t> inputs = Inputs(z);
      if (!needed.contains(&*z) || inputs.empty()) continue;
      way_.push_back(z);
      for (const size_t i : inputs) needed.insert(&*z->operands[i]);
    }
  }

  std::shared_ptr<const Site> ChooseSite(std::shared_ptr<const Site> preferred) const {
    const auto is_secret = [](const Site& site) {
      return site.kind == Placement::Kind::kReplicated;
    };
    const auto is_with_the_loss = [&](const Expression& z) {
      return z->site->kind == loss_->site->kind && z->site->roles == loss_->site->roles;
    };
    if (std::ranges::all_of(way_, is_with_the_loss)) return loss_->site;
    if (preferred != nullptr && is_secret(*preferred)) return preferred;
    for (const Expression& z : way_) {
      if (is_secret(*z->site)) return z->site;
    }
    Refuse(InvalidArgument(
        "the function runs on several hosts, and its derivatives would tell each of them about the "
        "later ones: take the gradient on a replicated placement"));
  }

  void Run(const BackwardSite& at) {
    const Expression one = at.Scalar(1, loss_->result);
    derivatives_.emplace(&*loss_, at.Emit(Op::kReshape, {one, at.Emit(Op::kShape, {loss_})}));
    for (const Expression& z : way_) {
      const Derivative derivative = DerivativeOf(z->op);
      if (derivative.kind == Kind::kNone) {
        Refuse(InvalidArgument("{} at {} has no derivative",
                               z->op == Op::kFinal ? "Loop" : Name(z->op), z->source));
      }
      const Expression dz = derivatives_.at(&*z);
      for (const size_t i : Inputs(z)) {
        const Expression dx = derivative.rule(at, z, dz, i);
        const auto [sum, is_first] = derivatives_.emplace(&*z->operands[i], dx);
        if (!is_first) sum->second = at.Emit(Op::kAdd, {sum->second, dx});
      }
    }
  }

  Expression By(const Expression& variable, const BackwardSite& at) const {
    const auto found = derivatives_.find(&*variable);
    if (found != derivatives_.end()) return found->second;
    return at.Emit(Op::kZeros, {at.Emit(Op::kShape, {variable})}, {}, variable->result);
  }

 private:
  // The operands through which z changes smoothly with the variables.
  std::vector<size_t> Inputs(const Expression& z) const {
    std::vector<size_t> inputs;
    if (DerivativeOf(z->op).kind == Kind::kZero || (z->op == Op::kCast && !IsReal(z->result)))
      return inputs;
    for (size_t i = z->op == Op::kSortBy ? 1 : 0; i < z->operands.size(); ++i) {
      if (varying_.contains(&*z->operands[i])) inputs.push_back(i);
    }
    return inputs;
  }

  const Expression& loss_;
  absl::flat_hash_set<const Operation*> varying_;
  std::vector<Expression> way_;  // From the loss back to the variables, without those.
  absl::flat_hash_map<const Operation*, Expression> derivatives_;
};

}  // namespace

StatusOr<std::vector<Expression>> Gradients(const Expression& loss,
                                            std::span<const Expression> variables,
                                            BackwardSite preferred) try {
  const auto is_real = [](const Expression& x) { return IsReal(x->result); };
  if (!is_real(loss) || !std::ranges::all_of(variables, is_real)) {
    return InvalidArgument("a gradient is of floats or fixed point, and by such");
  }
  BackwardPass pass(loss, variables);
  const BackwardSite at{pass.ChooseSite(std::move(preferred.site)), std::move(preferred.source)};
  pass.Run(at);
  std::vector<Expression> gradients;
  for (const Expression& variable : variables) gradients.push_back(pass.By(variable, at));
  return gradients;
} catch (const Refusal& refusal) {
  return refusal.status;
}

}  // namespace moose
