// Lists of remarks on hosts, where one that holds for many is said once.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/output/document/document.h"

namespace gpuferry::output {

// Of a row of fleet.proto: the host as the user named it, and its own name if that is another.
template <typename Row>
std::string NodeName(const Row& row) {
  return NodeInWords(row.host(), row.host_name());
}

// Those rows, split where the host changes.
template <typename Rows>
auto RowsByHost(const Rows& rows) {
  std::vector<std::vector<typename Rows::value_type>> hosts;
  for (const auto& row : rows) {
    if (hosts.empty() || hosts.back().back().host() != row.host()) hosts.emplace_back();
    hosts.back().push_back(row);
  }
  return hosts;
}

class HostNotes {
 public:
  explicit HostNotes(std::string title) : title_(std::move(title)) {}

  // A host's notes have to be added together.
  void Add(const std::string& node, std::optional<uint32_t> gpu, const std::string& text);
  template <typename Row>
  void Add(const Row& row, const std::string& text) {
    Add(NodeName(row), row.has_gpu() ? std::optional(row.gpu()) : std::nullopt, text);
  }

  size_t nodes() const { return nodes_.size(); }
  // A blank line, the title and the notes in the order of their first use; or nothing if there are
  // none. Without `details`, long lists are cut.
  std::string Render(const Terminal& terminal, bool details) const;

 private:
  struct Note {
    std::string text;
    // Each with its GPUs, or with none if the note is on the whole node.
    std::vector<std::pair<std::string, std::set<uint32_t>>> nodes;
  };

  std::string title_;
  std::vector<Note> notes_;
  std::map<std::string, size_t> position_of_text_;
  std::set<std::string> nodes_;
};

}  // namespace gpuferry::output
