// A review in words, which is laid out as text or as a web page. All of it is plain text, in which
// whatever comes from the program has been through Shown.
#pragma once

#include <string>
#include <vector>

#include "choreographer/commands/proposal.h"

namespace moose {

struct ReviewPage {
  struct Row {
    std::vector<std::string> cells;
    bool stands_out = false;  // It is about the reader's own data.
  };

  struct Section {
    std::string title;
    std::string lead;
    std::vector<std::string> columns;  // None for a list, whose rows have one cell.
    std::vector<Row> rows;
    bool is_alarm = false;
  };

  // An arrow of the diagram. The position after the last role stands for the submitter.
  struct Flow {
    enum class Kind : uint8_t { kShares, kRevealed, kClear, kAlarm };
    static constexpr int kSecret = -1;  // The computation on shares.

    int from, to;
    Kind kind;
    std::vector<std::string> values;
  };

  struct Party {
    std::string name;
    std::vector<std::string> notes;
    bool is_reader = false;
  };

  std::string title;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<Section> sections;
  std::vector<Party> parties;
  std::vector<Flow> flows;
};

// For the role of the proposal's terms, or for no party in particular.
ReviewPage ComposeReview(const Proposal& proposal, const Review& review);

std::string DescribeWarning(const Graph& graph, const Review& review, const Warning& warning);

std::string ReviewAsText(const ReviewPage& page);
// One file, with no script and nothing to fetch.
std::string ReviewAsHtml(const ReviewPage& page);

}  // namespace moose
