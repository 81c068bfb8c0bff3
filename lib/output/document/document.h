// What a command says to people. text/ renders it for a terminal, and html/ as a page. It holds
// plain text, which the renderers escape.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "lib/output/document/chart.h"
#include "lib/output/document/grid.h"
#include "lib/output/document/timelines.h"

namespace gpuferry::output {

inline constexpr const char* kSimulatedNotice =
    "These figures come from a model, and say nothing about real hardware.";

// An item of a list.
struct Note {
  // NOLINTNEXTLINE(google-explicit-constructor): most notes are only text.
  Note(std::string words = "") : text(std::move(words)) {}

  std::string text;
  // Such as "warning". It takes the place of the bullet.
  Cell tag;
  std::string remark;
  std::string advice;
  std::string code;
};

// A terminal leaves out the last three.
using Figure = std::variant<Chart, Timelines, Trend, Intervals, DotPlot, TimeSplits>;

// One that has only a heading is not shown. One without a heading continues the one before it.
struct Section {
  bool empty() const {
    return table.rows.empty() && notes.empty() && paragraphs.empty() && figures.empty();
  }

  std::string heading;
  Grid table;
  std::vector<Note> notes;
  // These two come first.
  std::vector<Cell> paragraphs;
  std::vector<Figure> figures;
  // A page folds it away, and a terminal shows it with --details.
  bool detail = false;
};

struct Document {
  void AddDetail(Section section) { sections.emplace_back(std::move(section)).detail = true; }

  bool simulated = false;
  // A sentence each.
  std::vector<Cell> answer;
  std::vector<Section> sections;
  // What --details adds, such as "3 tables".
  std::vector<std::string> left_out;
  // What it is about, in a line.
  std::string about;
  // For a page.
  std::string title;
};

// How much a document has room for.
struct LayoutLimits {
  // How much of a list is shown, where `usual` is enough for most readers.
  size_t Most(size_t usual) const { return details ? SIZE_MAX : usual; }

  size_t width = 100;
  bool details = false;
  bool plots = false;
  bool unicode = false;
};

// Cuts the section's rows and notes to `most` each, and says how many it left out.
void Shorten(size_t most, Section& section);

// "+1.5%".
std::string SignedPercent(double change);
// A rate for a large copy, and a time for any other case.
std::string FigureOf(const std::string& case_name, uint64_t bytes, double seconds);
// "node7 (10.0.0.7)", with a host's own name beside the name that the user knows it by.
std::string NodeInWords(const std::string& name, const std::string& host_name);

}  // namespace gpuferry::output
