// An answer and its evidence as plain text and tables, for the terminal and for reports alike.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/output/document/grid.h"

namespace gpuferry::output {

struct Section {
  std::string heading;
  // Its title is not shown.
  Grid table;
  std::vector<std::string> notes;
};

struct Document {
  bool simulated = false;
  // A sentence each.
  std::vector<Cell> answer;
  // Those without rows and notes are not shown.
  std::vector<Section> evidence;
  // What only --details shows.
  std::vector<Section> details;
};

// How much a brief has room for.
struct LayoutLimits {
  size_t width = 100;
  // Whether lists are whole.
  bool details = false;

  // How much of a list is shown, where `usual` is enough for most readers.
  size_t Most(size_t usual) const { return details ? SIZE_MAX : usual; }
};

std::string RenderDocument(const Document& document, const Terminal& terminal, bool details);

// "a, b and 12 more".
std::string SomeInWords(std::vector<std::string> names, size_t most);
// Cuts the section's rows and notes to `most` each, and says how many it left out.
void Shorten(size_t most, Section& section);

// "+1.5%".
std::string SignedPercent(double change);
// A rate for a large copy, and a time for any other case.
std::string FigureOf(const std::string& case_name, uint64_t bytes, double seconds);
// "node7 (10.0.0.7)", with a host's own name beside the name that the user knows it by.
std::string NodeInWords(const std::string& name, const std::string& host_name);

}  // namespace gpuferry::output
