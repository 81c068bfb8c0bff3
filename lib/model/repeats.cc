#include "lib/model/repeats.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

constexpr double kWidestRatio = 1.1001;
constexpr double kWidestPoints = 5;
// A saved run can hold any number of findings, and the work has to stay linear.
constexpr size_t kMostCandidates = 64;

struct Unit {
  std::string_view text;
  // Units of one kind can be the two ends of a range.
  std::string_view kind;
  double scale = 1;
};

constexpr Unit kNoUnit;
constexpr std::array kUnits = std::to_array<Unit>({{" us", "time", 1e-6},
                                                   {" ms", "time", 1e-3},
                                                   {" s", "time"},
                                                   {" GB/s", "rate"},
                                                   {" back", "back"},
                                                   {" times", "times"},
                                                   {"%", "share"},
                                                   {" kB", "kB"},
                                                   {" MB", "MB"}});

struct Figure {
  std::string number;
  const Unit* unit = &kNoUnit;
  double value = 0;
};

// Words, and then the extremes of one figure. The last piece of a text has no figure.
struct Piece {
  std::string words;
  std::optional<Figure> low;
  std::optional<Figure> high;
};

std::optional<Figure> FigureAt(std::string_view text, size_t at) {
  if (at > 0 && text[at - 1] != ' ' && text[at - 1] != '(') return std::nullopt;
  const size_t digits = at + (text[at] == '+' || text[at] == '-' ? 1 : 0);
  if (digits == text.size() || !absl::ascii_isdigit(text[digits])) return std::nullopt;
  size_t end = std::min(text.find_first_not_of("0123456789.,", digits), text.size());
  while (!absl::ascii_isdigit(text[end - 1])) --end;
  Figure figure{std::string(text.substr(at, end - at))};
  if (!absl::SimpleAtod(figure.number, &figure.value)) return std::nullopt;
  for (const Unit& unit : kUnits) {
    const size_t after = end + unit.text.size();
    if (text.substr(end).starts_with(unit.text) &&
        (after == text.size() || !absl::ascii_isalpha(text[after])))
      figure.unit = &unit;
  }
  figure.value *= figure.unit->scale;
  const bool is_count = figure.unit == &kNoUnit && figure.number.find('.') == std::string::npos;
  if (is_count && figure.number.size() < text.size()) return std::nullopt;
  return figure;
}

std::vector<Piece> PiecesOf(const std::vector<std::string>& texts) {
  std::vector<Piece> pieces;
  for (const std::string& text : texts) {
    pieces.emplace_back();
    for (size_t at = 0; at < text.size();) {
      const std::optional<Figure> figure = FigureAt(text, at);
      if (!figure) {
        pieces.back().words += text[at++];
        continue;
      }
      pieces.back().low = pieces.back().high = figure;
      pieces.emplace_back();
      at += figure->number.size() + figure->unit->text.size();
    }
  }
  return pieces;
}

// All but the figures' values.
std::vector<std::string> PatternOf(const std::string& key, const std::vector<Piece>& pieces) {
  std::vector<std::string> pattern = {key};
  for (const Piece& piece : pieces) {
    pattern.push_back(piece.words);
    pattern.emplace_back(piece.low ? piece.low->unit->kind : "end");
  }
  return pattern;
}

// Widens `ranges` to take in pieces of the same pattern, unless one would become too wide.
bool Absorb(const std::vector<Piece>& pieces, std::vector<Piece>& ranges) {
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].low) continue;
    const double low = std::min(ranges[i].low->value, pieces[i].low->value);
    const double high = std::max(ranges[i].high->value, pieces[i].low->value);
    const bool share = pieces[i].low->unit->kind == "share";
    if (high > low && high > (share ? low + kWidestPoints : low * kWidestRatio)) return false;
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].low) continue;
    if (pieces[i].low->value < ranges[i].low->value) ranges[i].low = pieces[i].low;
    if (pieces[i].low->value > ranges[i].high->value) ranges[i].high = pieces[i].low;
  }
  return true;
}

std::vector<std::string> TextsOf(const std::vector<Piece>& ranges) {
  std::vector<std::string> texts;
  std::string text;
  for (const auto& [words, low, high] : ranges) {
    text += words;
    if (!low) {
      texts.push_back(std::exchange(text, ""));
      continue;
    }
    if (low->value != high->value) {
      text.append(low->number).append(low->unit == high->unit ? "" : low->unit->text);
      text += absl::ascii_isdigit(high->number[0]) ? "-" : " to ";
    }
    text.append(high->number).append(high->unit->text);
  }
  return texts;
}

}  // namespace

std::vector<Repeat> MergeRepeats(const std::vector<Statement>& statements) {
  std::vector<Repeat> repeats;
  std::vector<std::vector<Piece>> ranges;
  std::map<std::vector<std::string>, std::vector<size_t>> by_pattern;
  for (size_t i = 0; i < statements.size(); ++i) {
    const Statement& statement = statements[i];
    std::vector<Piece> pieces = PiecesOf(statement.texts);
    std::vector<size_t>& alike = by_pattern[PatternOf(statement.key, pieces)];
    size_t place = repeats.size();
    for (const size_t each : std::span(alike).last(std::min(alike.size(), kMostCandidates))) {
      if (!statement.recurs && repeats[each].gpus.contains(statement.gpu)) continue;
      if (!Absorb(pieces, ranges[each])) continue;
      place = each;
      break;
    }
    if (place == repeats.size()) {
      alike.push_back(place);
      repeats.emplace_back();
      ranges.push_back(std::move(pieces));
    }
    repeats[place].gpus.insert(statement.gpu);
    repeats[place].members.push_back(i);
  }
  for (size_t i = 0; i < repeats.size(); ++i) repeats[i].texts = TextsOf(ranges[i]);
  return repeats;
}

std::string WithoutGpu(const std::string& sentence, uint32_t gpu) {
  const std::string name = GpusInWords({gpu});
  if (sentence.starts_with(name + ": ")) return sentence.substr(name.size() + 2);
  return sentence.starts_with(name + " ") ? sentence.substr(name.size()) : sentence;
}

std::string WithGpus(const std::string& rest, const std::set<uint32_t>& gpus) {
  if (!rest.starts_with(' ')) return GpusInWords(gpus) + ": " + rest;
  return GpusInWords(gpus) + (gpus.size() > 1 ? ": each" : "") + rest;
}

}  // namespace gpuferry
