#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"
#include "lib/output/document/document.h"
#include "lib/output/text/terminal.h"

namespace gpuferry::output {

// Names and values that come before a row's own fields, in a format that has no nesting.
using LeadingColumns = std::vector<std::pair<std::string, std::string>>;

// What a command prints, in every shape that a format may want.
struct Output {
  const google::protobuf::Message& whole;
  // The list within `whole`, and an empty message of the rows' type.
  std::vector<const google::protobuf::Message*> rows;
  const google::protobuf::Message& blank_row;
  std::function<LeadingColumns(const google::protobuf::Message& row)> leading_columns;
  // For people.
  std::function<Document(const LayoutLimits& limits)> document;
  // Set for a run or a reading, which would lose too much as rows alone.
  bool keep_whole = false;
};

// How a document is shown.
struct Display {
  Terminal terminal;
  bool details = false;
  bool plots = false;
};

// One value of --format. A new one is a row in format.cc.
struct Format {
  std::string_view name;
  std::string (*write)(const Output& output, const Display& display);
  // Optional: writes a run as it happens. Without it, the run is written when it has ended.
  std::string (*write_event)(const v1::Event& event, const v1::Run& so_far) = nullptr;
  // Whether a stored run is also written event by event.
  bool replays_events = false;
};

const Format& DefaultFormat();
absl::StatusOr<const Format*> ParseFormat(const std::string& name);
// "table, json, jsonl or csv".
std::string FormatNames();

// What says which run a measurement belongs to.
LeadingColumns LeadingColumnsOf(const v1::Run& run);

std::string WriteCsv(const Output& output, const Display& display);
std::string WriteCsvEvent(const v1::Event& event, const v1::Run& so_far);

// Quotes where needed, and keeps a spreadsheet from running text as a formula, and a terminal from
// obeying it.
std::string CsvCell(const std::string& text);

}  // namespace gpuferry::output
