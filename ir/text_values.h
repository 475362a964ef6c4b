// The values of attributes in the text format, read and written.
#pragma once

#include <string>

#include "ir/attribute.h"
#include "ir/text_scanner.h"

namespace moose {

inline constexpr int kMostFractionalBits = 127;  // Of a Fixed(value, bits) literal.

Attribute ReadAttribute(Scanner& in, AttributeKind kind);
void AppendAttribute(std::string& out, const Attribute& value, AttributeKind kind);

}  // namespace moose
