#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuferry {

// A file's text as UTF-8, from UTF-8 or from the UTF-16 that a byte-order mark announces. Invalid
// UTF-8 stays as it is, so that a parser can refuse it by line and no path is silently altered.
std::string DecodeText(std::string_view bytes);

// Replaces each invalid UTF-8 sequence with U+FFFD, since proto strings must be valid.
std::string CleanUtf8(std::string_view text);

// Valid UTF-8 with control characters escaped, so that it cannot control a terminal, forge a line
// or reorder the text around it.
std::string Printable(std::string_view text);

// The same, but with its line feeds and tabs, for a format that quotes them.
std::string PrintableLines(std::string_view text);

// Printable, cut to a readable length, and in quotes: for the user's own text in a message.
std::string Quoted(std::string_view text);

// Terminal columns: two for a wide character, and none for a combining one.
size_t TextWidth(std::string_view text);

// Abseil's trimming and splitting, with owned results. Split trims each part and keeps empty ones.
std::string Trim(std::string_view text);
std::vector<std::string> Split(std::string_view text, char separator);

// "a, b and c", or with another word before the last.
std::string ListInWords(const std::vector<std::string>& parts, std::string_view last = "and");

// "a, b and 12 more".
std::string SomeInWords(std::vector<std::string> names, size_t most);
// "1 job" or "2 jobs". Nouns that end in "s" take "es".
std::string Counted(unsigned long long count, std::string_view noun);

}  // namespace gpuferry
