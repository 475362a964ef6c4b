// Types and attributes in Moose's binary files. Each function serves readers and writers alike.
#pragma once

#include <cstdint>
#include <string>

#include "ir/attribute.h"
#include "ir/codec.h"
#include "ir/memory.h"
#include "ir/type.h"

namespace moose {

// Refuses what is not UTF-8.
void CodeText(Codec& codec, std::string& text);

// A reader needs `items` to be empty. It grows only as items really arrive.
template <typename Items, typename CodeItem>
void CodeList(Codec& codec, Items& items, CodeItem code_item) {
  size_t length = items.size();
  codec.Length(length);
  for (size_t i = 0; i < length && codec.ok(); ++i) {
    Charge(2 * sizeof(typename Items::value_type));
    code_item(i < items.size() ? items[i] : items.emplace_back());
  }
}

// The position of a variant's name, or -1 for kExtended and after an error. `what` is for errors.
int CodeVariant(Codec& codec, const Alternatives& alternatives, std::string_view what,
                std::string& name);

void CodeType(Codec& codec, Type& type);

// A reader needs `value` to be absent.
void CodeAttribute(Codec& codec, AttributeKind kind, Attribute& value);

}  // namespace moose
