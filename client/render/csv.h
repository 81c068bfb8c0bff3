#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <utility>
#include <vector>

namespace gpuferry {

// Names and values of the columns that come before a message's own.
using CsvPrefix = std::vector<std::pair<std::string, std::string>>;

// A column for each single field of the message, spelled as flags are. Both end in a newline.
std::string CsvHeader(const CsvPrefix& prefix, const google::protobuf::Descriptor& type);
std::string CsvRow(const CsvPrefix& prefix, const google::protobuf::Message& message);

// Quotes where needed, and keeps a spreadsheet from running text as a formula.
std::string CsvCell(const std::string& text);

}  // namespace gpuferry
