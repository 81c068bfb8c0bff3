// The table of a fleet's nodes by their state, where those with the same note share a row.
#pragma once

#include <map>
#include <set>
#include <span>

#include "lib/output/document/document.h"

namespace gpuferry::output {

// Rows of fleet.proto, split where the host changes.
template <typename Rows>
auto RowsByHost(const Rows& rows) {
  std::vector<std::vector<typename Rows::value_type>> hosts;
  for (const auto& row : rows) {
    if (hosts.empty() || hosts.back().back().host() != row.host()) hosts.emplace_back();
    hosts.back().push_back(row);
  }
  return hosts;
}

class NodeTable {
 public:
  struct State {
    // A value of the command's own enum.
    int value;
    std::string_view name;
    Colour colour = Colour::kYellow;
    bool detail = false;
  };

  // The rows are in the order of `states`. A note in any other state is left out.
  explicit NodeTable(std::span<const State> states) : states_(states) {}

  // A host's notes have to be added together.
  template <typename Row>
  void Add(int state, const Row& row, const std::string& note, bool whole_node = false) {
    Add(state, NodeInWords(row.host(), row.host_name()),
        row.has_gpu() && !whole_node ? std::optional(row.gpu()) : std::nullopt, note);
  }

  void Add(int state, const std::string& node, std::optional<uint32_t> gpu,
           const std::string& note);

  size_t NodesIn(int state) const;
  // "held back (2 nodes) and no answer (1 node)", without the details. It may be empty.
  std::string CountsInWords() const;
  Section AsSection(const LayoutLimits& limits) const;

 private:
  // Each with the GPUs that the note is on, or with none if it is on the whole node.
  using Nodes = std::vector<std::pair<std::string, std::set<uint32_t>>>;
  struct Notes {
    // In the order of their first use.
    std::vector<std::string> texts;
    std::map<std::string, Nodes> nodes;
    std::set<std::string> names;
  };

  std::span<const State> states_;
  std::map<int, Notes> notes_;
};

}  // namespace gpuferry::output
