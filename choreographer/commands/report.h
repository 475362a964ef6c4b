// What a run leaves for its user: text or JSON on standard output, and files.
#pragma once

#include <filesystem>
#include <ostream>
#include <span>
#include <string>

#include "choreographer/commands/commands.h"
#include "choreographer/rehearsal.h"
#include "choreographer/runtime.h"

namespace moose {

// Makes the output folder, and refuses paths that cannot be written before any work is at stake.
Status PrepareReport(const ReportFlags& flags);

// Outputs are shown in the order of `tags`, or by tag if it is empty.
Status Report(const ReportFlags& flags, const RunResult& result, std::span<const std::string> tags);

// Shows the operations that were rehearsed, and returns the failure that ended them, if any.
Status Report(const ReportFlags& flags, const Graph& graph, const Rehearsal& rehearsal);

// The parts of Report.
void PrintReadably(const RunResult& result, std::span<const std::string> tags, std::ostream& out);
void PrintJson(const RunResult& result, std::ostream& out);
std::string StatsJson(const RunResult& result);
Status WriteOutputFolder(const RunResult& result, const std::filesystem::path& folder);

}  // namespace moose
