#include <absl/strings/str_split.h>

#include <algorithm>

#include "choreographer/commands/review_page.h"

namespace moose {
namespace {

constexpr size_t kPageWidth = 100;
// A longer cell pushes its own row aside, and not the whole table.
constexpr size_t kWidestColumn = 48;

// Continues `line`, and starts further lines at the column where it began.
std::string Wrapped(std::string line, const std::string& text) {
  const size_t indent = std::min(line.size(), kPageWidth / 2);
  std::string lines;
  bool is_first = true;
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (!is_first && line.size() + 1 + word.size() > kPageWidth) {
      lines += std::exchange(line, std::string(indent, ' ')) + "\n";
    } else if (!is_first) {
      line += ' ';
    }
    line.append(word.data(), word.size());
    is_first = false;
  }
  return lines + line + "\n";
}

std::string Table(const ReviewPage::Section& section) {
  std::vector<size_t> widths;
  for (const std::string& column : section.columns) widths.push_back(column.size());
  for (const ReviewPage::Row& row : section.rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row.cells[i].size(), kWidestColumn));
    }
  }
  const auto line_of = [&](const ReviewPage::Row& row) {
    std::string start = row.stands_out ? "* " : "  ";
    if (section.is_alarm) start += "! ";
    for (size_t i = 0; i + 1 < row.cells.size(); ++i) {
      start += fmt::format("{:<{}}  ", row.cells[i], widths[i]);
    }
    return Wrapped(start, row.cells.back());
  };
  std::string text = section.columns.empty() ? "" : line_of({section.columns});
  for (const ReviewPage::Row& row : section.rows) text += line_of(row);
  return text;
}

std::string Arrows(const ReviewPage& page) {
  constexpr const char* kKinds[] = {"as shares", "revealed", "in the clear", "SEE WARNINGS"};
  ReviewPage::Section table{.columns = {"From", "", "To", "How", "Values"}};
  const auto name = [&](int end) {
    return end == ReviewPage::Flow::kSecret ? "(secret shares)" : page.parties[end].name;
  };
  for (const bool inward : {true, false}) {
    for (const ReviewPage::Flow& flow : page.flows) {
      if ((flow.from != ReviewPage::Flow::kSecret) != inward) continue;
      table.rows.push_back(
          {{name(flow.from), "->", name(flow.to), kKinds[static_cast<int>(flow.kind)],
            fmt::to_string(fmt::join(flow.values, ", "))}});
    }
  }
  return table.rows.empty() ? "  No data moves.\n" : Table(table);
}

}  // namespace

std::string ReviewAsText(const ReviewPage& page) {
  std::string text = page.title + "\n\n";
  ReviewPage::Section facts{.columns = {"", ""}};
  for (const auto& [name, value] : page.facts) facts.rows.push_back({{name, value}});
  const std::string table = Table(facts);
  text += table.substr(table.find('\n') + 1);
  if (std::ranges::any_of(page.parties, &ReviewPage::Party::is_reader)) {
    text += "\n  A * marks what concerns your own data.\n";
  }
  for (const ReviewPage::Section& section : page.sections) {
    text += "\n" + section.title + "\n";
    if (!section.lead.empty()) text += Wrapped("  ", section.lead);
    if (!section.rows.empty()) text += (section.lead.empty() ? "" : "\n") + Table(section);
    if (&section == page.sections.data()) text += "\nFlow of data\n" + Arrows(page);
  }
  return text;
}

}  // namespace moose
