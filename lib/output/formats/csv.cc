#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/output/formats/format.h"

namespace gpuferry::output {
namespace {

std::string Header(const LeadingColumns& leading, const google::protobuf::Descriptor& type) {
  std::vector<std::string> names;
  for (const auto& [name, value] : leading) names.push_back(name);
  for (std::string& name : SingleFields(type)) names.push_back(std::move(name));
  return absl::StrJoin(names, ",") + "\n";
}

std::string Line(const LeadingColumns& leading, const google::protobuf::Message& row) {
  std::vector<std::string> cells;
  for (const auto& [name, value] : leading) cells.push_back(CsvCell(value));
  for (const std::string& name : SingleFields(*row.GetDescriptor()))
    cells.push_back(CsvCell(FieldText(row, name)));
  return absl::StrJoin(cells, ",") + "\n";
}

}  // namespace

std::string WriteCsv(const Output& output, const Display& /*display*/) {
  std::string text =
      Header(output.leading_columns(output.blank_row), *output.blank_row.GetDescriptor());
  for (const google::protobuf::Message* row : output.rows)
    text += Line(output.leading_columns(*row), *row);
  return text;
}

std::string WriteCsvEvent(const v1::Event& event, const v1::Run& so_far) {
  if (event.has_queued()) return Header(LeadingColumnsOf(so_far), *v1::Measurement::descriptor());
  return event.has_measurement() ? Line(LeadingColumnsOf(so_far), event.measurement()) : "";
}

std::string CsvCell(const std::string& text) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  // Most cells are like this, and an export has millions.
  if (!text.starts_with('-') && std::ranges::all_of(text, is_plain)) return text;
  double number = 0;
  const bool formula = text.find_first_of("=+-@\t\r") == 0 && !absl::SimpleAtod(text, &number);
  std::string cell = (formula ? "'" : "") + PrintableLines(text);
  if (cell.find_first_of(",\"\n") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

}  // namespace gpuferry::output
