#include <sstream>

#include "compiler/explain.h"
#include "compiler/passes.h"
#include "compiler/program.h"
#include "compiler/tracing.h"
#include "ir/crypto.h"
#include "ir/digest.h"
#include "ir/text.h"
#include "python/native/native.h"

namespace moose::python {
namespace {

Shapes ToShapes(const std::map<std::string, std::vector<int64_t>>& given) {
  Shapes shapes;
  for (const auto& [name, extents] : given) {
    Check<py::value_error>(At(name, CheckDims(shapes[name] = {extents.begin(), extents.end()})));
  }
  return shapes;
}

// Returns what `print` and `dump` wrote, too.
std::pair<Traced, std::string> Compile(const Traced& traced,
                                       const std::optional<std::vector<std::string>>& passes) {
  std::ostringstream out;
  Graph graph = OrRaise(FillTypes(traced.graph));
  graph = OrRaise(SortTopologically(std::move(graph)));
  graph = OrRaise(RunPasses(std::move(graph), passes.value_or(DefaultPasses()), {}, {}, out));
  return {{std::move(graph), traced.sources}, out.str()};
}

void BindGraph(py::module_& module) {
  py::class_<Traced>(module, "Graph")
      .def_static(
          "trace",
          [](const std::vector<Expression>& results, const RoleMap& roles, std::string file) {
            return OrRaise<py::value_error>(Trace(results, roles, std::move(file)));
          })
      .def_static(
          "read",
          [](std::string_view bytes, std::string_view format, std::string_view file) {
            return Traced{OrRaise(ReadGraph(bytes, OrRaise(FormatNamed(format)), file))};
          },
          WithoutGil())
      .def("write",
           [](const Traced& traced, std::string_view format) {
             return py::bytes(OrRaise(WriteGraph(traced.graph, OrRaise(FormatNamed(format)))));
           })
      .def("inline",
           [](const Traced& traced, const std::map<std::string, Expression>& inputs,
              const RoleMap& roles, const std::string& source) {
             return OrRaise<py::value_error>(Inline(traced.graph, inputs, roles, source));
           })
      .def("compile", Compile, WithoutGil())
      .def("locate", &Traced::Locate)
      .def("dot", [](const Traced& traced) { return ToDot(traced.graph); })
      .def("digest", [](const Traced& traced) { return ToHex(Digest(traced.graph)); })
      .def("__len__", [](const Traced& traced) { return traced.graph.size(); })
      .def_property_readonly("file", [](const Traced& traced) { return traced.graph.file; });
}

void BindProgram(py::module_& module) {
  // Python is shown nothing that could change a program.
  py::class_<Program, std::shared_ptr<Program>>(module, "Program")
      .def_static(
          "create",
          [](const Traced& traced) {
            return std::const_pointer_cast<Program>(
                OrRaise(Program::Create({traced.graph.file, PrintText(traced.graph)})));
          },
          WithoutGil())
      .def_property_readonly("roles", [](const Program& program) { return program.graph.roles; })
      .def_property_readonly("parameters",
                             [](const Program& program) {
                               std::map<std::string, std::string_view> dtypes;
                               for (const Parameter& parameter : program.parameters) {
                                 dtypes[parameter.name] = Name(parameter.dtype);
                               }
                               return dtypes;
                             })
      .def(
          "cost",
          [](const Program& program, const std::map<std::string, std::vector<int64_t>>& shapes) {
            return OrRaise(Explain(program, ToShapes(shapes), {}));
          },
          WithoutGil());
}

}  // namespace

void BindComputations(py::module_& module) {
  BindGraph(module);
  BindProgram(module);
}

}  // namespace moose::python
