#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuferry {

// Replaces each byte that is not part of valid UTF-8 with U+FFFD, as proto strings require.
std::string CleanUtf8(std::string_view text);

// Valid UTF-8 with control characters escaped, so that it cannot steer a terminal or forge a line.
std::string Printable(std::string_view text);

// Printable, cut to a readable length, and in quotes: for the user's own text in a message.
std::string Quoted(std::string_view text);

std::string Trim(std::string_view text);
std::string Lower(std::string_view text);

// The trimmed parts between separators, empty ones included.
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// "a, b and c", or with another word before the last.
std::string ListInWords(const std::vector<std::string>& parts, std::string_view last = "and");

// "1 job" or "2 jobs". Nouns that end in "s" take "es".
std::string Counted(unsigned long long count, std::string_view noun);

// The text of a file as editors save it: without a byte-order mark, and UTF-16 turned into UTF-8.
std::string DecodeText(std::string_view bytes);

}  // namespace gpuferry
