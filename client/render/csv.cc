#include "client/render/csv.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "common/base/text.h"
#include "common/model/cases.h"

namespace gpuferry {

std::string CsvCell(const std::string& text) {
  double number = 0;
  const bool formula = text.find_first_of("=+-@\t\r") == 0 && !absl::SimpleAtod(text, &number);
  std::string cell = formula ? "'" + text : text;
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

std::string CsvHeader(const CsvPrefix& prefix, const google::protobuf::Descriptor& type) {
  std::vector<std::string> names;
  for (const auto& [name, value] : prefix) names.push_back(name);
  for (std::string& name : SingleFields(type)) names.push_back(std::move(name));
  return absl::StrJoin(names, ",") + "\n";
}

std::string CsvRow(const CsvPrefix& prefix, const google::protobuf::Message& message) {
  std::vector<std::string> cells;
  for (const auto& [name, value] : prefix) cells.push_back(CsvCell(value));
  for (const std::string& name : SingleFields(*message.GetDescriptor()))
    cells.push_back(CsvCell(FieldText(message, name)));
  return absl::StrJoin(cells, ",") + "\n";
}

}  // namespace gpuferry
