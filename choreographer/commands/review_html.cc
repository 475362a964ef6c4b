#include <absl/strings/str_replace.h>

#include <algorithm>

#include "choreographer/commands/review_page.h"

namespace moose {
namespace {

using Flow = ReviewPage::Flow;

constexpr char kStyle[] = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin: 1.8rem 0 .4rem } p { margin: .4rem 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .7rem; border-bottom: 1px solid #dde2e8 }
th { font-size: .85rem; color: #55606e; white-space: nowrap }
.own { background: #eef4ff; font-weight: 600 } .figure { overflow-x: auto }
.alarm { border-left: 4px solid #b3261e; background: #fdf0ef; padding: .1rem 1rem .4rem; margin-top: 1.5rem }
.alarm h2 { color: #b3261e; margin-top: .6rem } .alarm .own { background: none }
svg text { font: 13px system-ui, sans-serif; text-anchor: middle; fill: #1c2430 }
svg .name { font-weight: bold; font-size: 14px } svg .note { font-size: 11px; fill: #55606e }
svg .label { stroke: #fff; stroke-width: 5px; paint-order: stroke })";

struct Stroke {
  const char *color, *dashes, *meaning;
};
// By Flow::Kind. Each arrow also says in words what it is.
constexpr Stroke kStrokes[] = {{"#1d6f42", "6 4", "as shares"},
                               {"#1a56b0", "none", "revealed"},
                               {"#55606e", "none", "in the clear"},
                               {"#b3261e", "none", "see warnings"}};

constexpr int kLaneWidth = 190, kBoxWidth = 174, kRowHeight = 46, kLineHeight = 15;
constexpr size_t kLongestName = 20, kLongestNote = 28, kMostNotes = 4, kLabelPerLane = 24;

std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

// The tables have it in full.
std::string Text(int x, int y, std::string_view style, std::string text, size_t longest) {
  if (text.size() > longest) {
    while (longest > 0 && (text[longest] & 0xc0) == 0x80) --longest;  // Not inside a character.
    text = text.substr(0, longest) + "…";
  }
  return fmt::format(R"(<text x="{}" y="{}" class="{}">{}</text>)", x, y, style, Escape(text)) +
         "\n";
}

std::string Lane(const ReviewPage::Party& party, int x, int top, int bottom, const char* fill) {
  std::string svg = fmt::format(
      R"(<path d="M{0} {1}V{2}" stroke="#c5ccd6"/>)"
      R"(<rect x="{3}" y="2" width="{4}" height="{5}" rx="6" fill="{6}" stroke="{7}"/>)",
      x, top, bottom, x - kBoxWidth / 2, kBoxWidth, top - 2, party.is_reader ? "#eef4ff" : fill,
      party.is_reader ? "#1a56b0" : "#98a2b0");
  svg += Text(x, 22, "name", party.name + (party.is_reader ? " (you)" : ""), kLongestName);
  for (size_t i = 0; i < std::min(party.notes.size(), kMostNotes); ++i) {
    const bool sums_up = i + 1 == kMostNotes && party.notes.size() > kMostNotes;
    svg += Text(x, 40 + kLineHeight * static_cast<int>(i), "note",
                sums_up ? fmt::format("and {} more", party.notes.size() - i) : party.notes[i],
                kLongestNote);
  }
  return svg;
}

std::string Arrow(const Flow& flow, int from, int to, int y) {
  const Stroke& stroke = kStrokes[static_cast<int>(flow.kind)];
  const int back = from < to ? -10 : 10, middle = (from + to) / 2;
  const size_t room = kLabelPerLane * (std::abs(to - from) / kLaneWidth);
  std::string label = fmt::to_string(fmt::join(flow.values, ", "));
  if (label.size() > room && flow.values.size() > 1) {
    label = fmt::format("{} and {} more", flow.values[0], flow.values.size() - 1);
  }
  return fmt::format(
             R"(<g fill="{0}"><circle cx="{1}" cy="{2}" r="4"/><path d="M{1} {2}H{3}" stroke="{0}" )"
             R"(stroke-width="2" stroke-dasharray="{4}"/><path d="M{5} {2}l{6} -6v12z"/></g>)",
             stroke.color, from, y, to + back, stroke.dashes, to, back) +
         Text(middle, y - 8, "label", label, room) +
         Text(middle, y + 15, "label note", stroke.meaning, kLongestNote);
}

// One lane for each party and one row for each arrow, so that nothing overlaps however many there
// are.
std::string Diagram(const ReviewPage& page) {
  std::vector<ReviewPage::Party> lanes = page.parties;
  const int roles = static_cast<int>(lanes.size()) - 1;
  const bool has_secrets = std::ranges::any_of(page.flows, [](const Flow& flow) {
    return flow.from == Flow::kSecret || flow.to == Flow::kSecret;
  });
  if (has_secrets)
    lanes.insert(lanes.begin() + roles, {"secret shares", {"no one party can read"}});
  const auto x_of = [&](int end) {
    const int lane = end == Flow::kSecret ? roles : end + (has_secrets && end == roles);
    return lane * kLaneWidth + kLaneWidth / 2;
  };
  // Arguments, then what parties send, then what is revealed, then outputs.
  std::vector<Flow> flows = page.flows;
  std::ranges::stable_sort(flows, {}, [&](const Flow& flow) {
    return flow.from == roles ? 0 : flow.to == roles ? 3 : flow.from == Flow::kSecret ? 2 : 1;
  });
  size_t notes = 0;
  for (const auto& lane : lanes) notes = std::max(notes, std::min(lane.notes.size(), kMostNotes));
  const int top = 34 + kLineHeight * static_cast<int>(notes);
  const int height = top + kRowHeight * static_cast<int>(flows.size()) + 16;
  std::string svg = fmt::format(
      R"(<svg width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" aria-label="Flow of data">)",
      kLaneWidth * lanes.size(), height);
  for (int i = 0; i < std::ssize(lanes); ++i) {
    svg += Lane(lanes[i], i * kLaneWidth + kLaneWidth / 2, top, height,
                has_secrets && i == roles ? "#e9f6ee" : "#f6f7f9");
  }
  int y = top - 12;
  for (const Flow& flow : flows)
    svg += Arrow(flow, x_of(flow.from), x_of(flow.to), y += kRowHeight);
  return svg + "</svg>";
}

std::string Cells(const std::vector<std::string>& cells, std::string_view tag) {
  std::string html;
  for (const std::string& cell : cells) html += fmt::format("<{0}>{1}</{0}>", tag, Escape(cell));
  return html;
}

std::string SectionAsHtml(const ReviewPage::Section& section) {
  std::string html =
      fmt::format("<section{}>\n<h2>{}</h2>\n", section.is_alarm ? R"( class="alarm")" : "",
                  Escape(section.title));
  if (!section.lead.empty()) html += Cells({section.lead}, "p") + "\n";
  const bool is_table = !section.columns.empty() && !section.rows.empty();
  if (is_table) html += "<table>\n<tr>" + Cells(section.columns, "th") + "</tr>\n";
  for (const ReviewPage::Row& row : section.rows) {
    html += fmt::format("<{0}{1}>{2}</{0}>\n", is_table ? "tr" : "p",
                        row.stands_out ? R"( class="own")" : "",
                        is_table ? Cells(row.cells, "td") : Escape(row.cells[0]));
  }
  return html + (is_table ? "</table>\n" : "") + "</section>\n";
}

}  // namespace

std::string ReviewAsHtml(const ReviewPage& page) {
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8"/>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name="viewport" content="width=device-width, initial-scale=1"/>
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<h1>{0}</h1>
<table>
)",
                                 Escape(page.title), kStyle);
  for (const auto& [name, value] : page.facts) {
    html += "<tr>" + Cells({name}, "th") + Cells({value}, "td") + "</tr>\n";
  }
  html += "</table>\n";
  if (std::ranges::any_of(page.parties, &ReviewPage::Party::is_reader)) {
    html += R"(<p><span class="own">Bold type</span> marks what concerns your own data.</p>)";
  }
  for (const ReviewPage::Section& section : page.sections) {
    html += SectionAsHtml(section);
    if (&section != page.sections.data()) continue;
    html += "<h2>Flow of data</h2>\n<div class=\"figure\">" + Diagram(page) + "</div>\n";
  }
  return html + "</body>\n</html>\n";
}

}  // namespace moose
