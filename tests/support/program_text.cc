#include "tests/support/program_text.h"

#include <absl/strings/ascii.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "choreographer/local_runtime.h"
#include "kernels/families.h"

namespace moose::test {

std::string Host(const std::string& role) { return fmt::format("@Host({})", role); }

std::string FixedType(int ring_bits, int integral, int fractional) {
  return fmt::format("Tensor<Fixed{}({}, {})>", ring_bits, integral, fractional);
}

Tensor Reals(const std::vector<double>& values, std::optional<Dims> dims) {
  return Tensor::Of({DType::kFloat64, dims.value_or(Dims{std::ssize(values)})}, values);
}

std::vector<double> AsDoubles(const Tensor& tensor) {
  return VisitOrdered(tensor.dtype(), [&]<typename T>(T) {
    std::vector<double> values;
    for (const T element : tensor.elements<T>()) {
      values.push_back(std::ldexp(static_cast<double>(element), -tensor.type().bits));
    }
    return values;
  });
}

ProgramText::Value ProgramText::Add(const std::string& op, const std::vector<Value>& operands,
                                    std::string type, const std::string& placement) {
  std::vector<std::string> names, types;
  for (const Value& operand : operands) {
    names.push_back(operand.name);
    types.push_back(operand.type);
  }
  const OpDef& def = Definition(*OpNamed(op.substr(0, op.find('{'))));
  const bool variadic = def.variadic() && def.letter(0) != '?';
  const std::string signature =
      variadic ? fmt::format("[{}]", types[0]) : fmt::format("({})", fmt::join(types, ", "));
  Value value{fmt::format("v{}", count_++), type.empty() ? types.back() : std::move(type)};
  text_ += fmt::format("{} = {}: {} -> {} ({}) {}\n", value.name, op, signature, value.type,
                       fmt::join(names, ", "), placement);
  return value;
}

ProgramText::Value ProgramText::Input(const Tensor& value, const std::string& owner,
                                      const std::string& type) {
  const std::string name = fmt::format("x{}", arguments_.size());
  arguments_[name] = value;
  const bool encoded = type.starts_with("Tensor<Fixed");
  const Value input =
      Add(fmt::format("Input{{arg_name = \"{}\"}}", name), {}, encoded ? kReal : type, Host(owner));
  return encoded ? Add("Cast", {input}, type, Host(owner)) : input;
}

ProgramText::Value ProgramText::Public(const std::vector<double>& values, const std::string& type) {
  const std::string op =
      fmt::format("Constant{{value = HostFloat64Tensor([{}])}}", fmt::join(values, ", "));
  return Add("Cast", {Add(op, {}, kReal, kMirror)}, type, kMirror);
}

void ProgramText::Output(const Value& value, const std::string& tag, const std::string& receiver) {
  constexpr std::string_view kSecret = "Replicated";
  Value clear = value;
  if (value.type.starts_with(kSecret)) {
    clear = Add("Reveal", {value}, "Host" + value.type.substr(kSecret.size()), Host(receiver));
  }
  Add(fmt::format("Output{{tag = \"{}\"}}", tag), {clear}, "", Host(receiver));
}

Shapes ProgramText::shapes() const {
  Shapes shapes;
  for (const auto& [name, value] : arguments_) shapes[name] = value.dims();
  return shapes;
}

StatusOr<std::shared_ptr<const Program>> ProgramText::Parse() const {
  // Seeds for scripts/fuzz: programs that differ only in numbers share a file.
  if (const char* folder = std::getenv("MOOSE_KEEP_PROGRAMS"); folder && text_.size() < 4096) {
    std::string outline = text_;
    std::erase_if(outline, [](char c) { return !absl::ascii_isalpha(c); });
    std::ofstream(fmt::format("{}/{:x}.moose", folder, std::hash<std::string>()(outline))) << text_;
  }
  return Program::Create({"test.moose", text_});
}

StatusOr<RunResult> ProgramText::Run(Guard guard) const {
  ASSIGN_OR_RETURN(const auto program, Parse());
  return LocalRuntime().Run({program, arguments_, {guard}});
}

}  // namespace moose::test
