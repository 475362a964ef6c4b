// Differentiation in reverse mode.
#pragma once

#include "compiler/derivatives.h"

namespace moose {

// The derivatives of `loss`, which has one element, by each of `variables`.
//
// Going back, an operation's derivative depends on everything after it, which its own placement may
// not know. So if the way from the variables to the loss lies on one placement, the derivatives are
// computed there. Otherwise all are computed on shares, and nothing is sent in the clear: on
// `preferred` if that is replicated, or else on the last replicated placement of the way.
StatusOr<std::vector<Expression>> Gradients(const Expression& loss,
                                            std::span<const Expression> variables,
                                            BackwardSite preferred);

}  // namespace moose
