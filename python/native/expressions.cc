#include <algorithm>

#include "compiler/expression.h"
#include "compiler/gradient.h"
#include "compiler/signatures.h"
#include "python/native/native.h"

namespace moose::python {
namespace {

// The dtype's name, and its integral and fractional bits.
using TypeFields = std::tuple<std::string_view, int16_t, int16_t>;

Attribute ToAttribute(AttributeKind kind, py::handle value, Op op) {
  using Bound = std::optional<int64_t>;
  switch (kind) {
    case AttributeKind::kInt: return value.cast<int64_t>();
    case AttributeKind::kInt32: return int64_t{value.cast<int32_t>()};
    case AttributeKind::kBool: return int64_t{value.cast<bool>()};
    case AttributeKind::kString: return value.cast<std::string>();
    case AttributeKind::kKey: return value.cast<Key>();
    case AttributeKind::kIntList: {
      const auto list = value.cast<std::vector<int64_t>>();
      return Dims(list.begin(), list.end());
    }
    case AttributeKind::kSlices: {
      Slices slices;
      for (const auto& [start, end, step] :
           value.cast<std::vector<std::tuple<int64_t, Bound, Bound>>>()) {
        slices.push_back({start, end, step});
      }
      return slices;
    }
    default:
      return Literal{value.cast<Tensor>(),
                     op == Op::kFill ? Literal::Kind::kScalar : Literal::Kind::kHost};
  }
}

Attributes ToAttributes(const OpDef& def, const py::dict& given) {
  Attributes attributes(def.attributes.size());
  for (const auto& [key, value] : given) {
    const auto name = key.cast<std::string_view>();
    const auto found = std::ranges::find(def.attributes, name, &AttributeDef::name);
    if (found == def.attributes.end()) {
      throw py::type_error(fmt::format("{} has no attribute {:?}", def.name, name));
    }
    if (value.is_none()) continue;
    try {
      attributes[found - def.attributes.begin()] = ToAttribute(found->kind, value, def.op);
    } catch (const py::cast_error&) {
      throw py::value_error(fmt::format("the {} of {} cannot be this {}", name, def.name,
                                        Py_TYPE(value.ptr())->tp_name));
    }
  }
  return attributes;
}

Expression Create(std::string_view name, std::vector<Expression> operands,
                  const py::dict& attributes, std::shared_ptr<Site> site,
                  const std::optional<TypeFields>& result, std::string label, std::string source) {
  const std::optional<Op> op = OpNamed(name);
  if (!op) throw py::value_error(fmt::format("there is no operator {:?}", name));
  std::optional<Type> declared;
  if (result) {
    const auto& [dtype, integral, fractional] = *result;
    declared = LogicalType(DTypeNamed(dtype), integral, fractional);
  }
  return OrRaise<py::value_error>(
      Expression::Create({.op = *op,
                          .operands = std::move(operands),
                          .attributes = ToAttributes(Definition(*op), attributes),
                          .site = std::move(site),
                          .label = label.empty() ? SnakeCase(name) : std::move(label),
                          .source = std::move(source)},
                         declared));
}

py::list Operators() {
  py::list rows;
  for (const OpDef& def : AllOps()) {
    std::vector<std::string_view> attributes;
    for (const AttributeDef& attribute : def.attributes) attributes.push_back(attribute.name);
    rows.append(
        py::make_tuple(def.name, SnakeCase(def.name), def.signature, attributes, def.summary));
  }
  return rows;
}

}  // namespace

void BindExpressions(py::module_& module) {
  py::class_<Site, std::shared_ptr<Site>>(module, "Site")
      .def(py::init([](int kind, std::vector<std::string> roles) {
        return OrRaise(Site::Create(static_cast<Placement::Kind>(kind), std::move(roles)));
      }));
  py::class_<Expression>(module, "Expression")
      .def(py::init(&Create))
      .def_property_readonly("type",
                             [](const Expression& x) {
                               const Type& type = x->result;
                               return TypeFields(Name(type.dtype), type.integral, type.fractional);
                             })
      .def_property_readonly("site", [](const Expression& x) {
        return std::pair(static_cast<int>(x->site->kind), x->site->roles);
      });
  module.def("operators", Operators);
  module.def("gradients", [](const Expression& loss, const std::vector<Expression>& variables,
                             std::shared_ptr<Site> site, std::string source) {
    return OrRaise<py::value_error>(
        Gradients(loss, variables, {std::move(site), std::move(source)}));
  });
}

}  // namespace moose::python
