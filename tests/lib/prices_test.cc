#include "lib/analysis/fleet/prices.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "lib/base/text.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

constexpr const char* kHeader = "instance,dollars_per_hour\n";

// Of ASCII text.
std::string AsUtf16(const std::string& text, bool big_endian) {
  std::string bytes = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : text) bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

TEST(Prices, AreReadAsSpreadsheetsSaveThem) {
  const std::string plain = "instance,dollars_per_hour\np3,3.06\np4,32.773\n";
  for (const std::string& file : std::vector<std::string>{
           plain, "\uFEFF" + plain, AsUtf16(plain, true),
           AsUtf16("instance\tdollars_per_hour\r\np3\t3,06\r\np4\t32,773\r\n", false),
           "instance,dollars_per_hour\rp3,3.06\rp4,32.773",
           "\"instance\",\"dollars_per_hour\"\n\"p3\",\"3,06\"\n \"p4\" , \"32,773\"\n",
           "instance;dollars_per_hour\np3;3,06 $\np4;32,773\u00A0USD\n",
           "sep=;\r\np3;3.06\r\np4;32.773\r\n",
           "\"sep=|\"\nInstance|Dollars per hour\np3|$3.06/hr\np4|US$ 32.773\n",
           ",,\n\ninstance,dollars_per_hour,,\n,,\np3,3.06,,\n \np4\u00A0,32.773,a note,\n,,\n",
           "notes,DOLLARS_PER_HOUR,Instance Type\n\"a, \"\"b\"\"\nc\",3.06,p3\n\xE9,32.773,p4\n",
           "name,dollars_per_hour\np3,3.06\np4,32.773\n", "GPU prices; on demand,\n\n" + plain,
           "# from the \"console\nCurrency,instance,usd-per-hour\nUSD,p3,3.06E+00\n,p4,32.773\n",
           "p3,3.06\np4,32.773\np3,3.060\n", "\"p3\";\"3,06\";\n\"p4\";\"32,773\";\n",
           fmt::format("{0}\uFEFF{0}", plain)}) {
    EXPECT_EQ(fleet::ParsePrices(file),
              absl::StatusOr<fleet::Prices>({{"p3", 3.06}, {"p4", 32.773}}))
        << Printable(file) << ": " << ErrorOf(fleet::ParsePrices(file));
  }
}

TEST(Prices, TakeEveryLocalesThousands) {
  for (const char* price : {"1234.5", "$1,234.50", "1.234,50", "1 234,50", "1\u202F234,5",
                            "1'234.50", "1’234.50", "1,2345E+03", "1,234.500"})
    EXPECT_EQ(Must(fleet::ParsePrices(fmt::format("a;{}", price))).at("a"), 1234.5) << price;
  EXPECT_EQ(Must(fleet::ParsePrices("a;0,526")).at("a"), 0.526);
  EXPECT_EQ(Must(fleet::ParsePrices("a,1.006")).at("a"), 1.006);
  EXPECT_EQ(Must(fleet::ParsePrices("instance,dollars_per_hour,gpus\na,3,8")).at("a"), 3);
}

TEST(Prices, RefuseABadRowByItsLine) {
  for (const auto& [row, cause] : std::vector<std::pair<std::string, std::string>>{
           {"b,cheap", "'cheap' is not a number"},
           {"b,NaN", "'NaN' is not a number"},
           {"b,inf", "'inf' is not a number"},
           {"b,#N/A", "'#N/A' is not a number"},
           {"b,03.06.2026", "'03.06.2026' is not a number"},
           {"b,3 06", "'3 06' is not a number"},
           {"b,0x10", "'0x10' is not a number"},
           {"b,$9/month", "'$9/month' is not a number"},
           {"b,$0.00", "'$0.00' is zero"},
           {"b,-$3", "'-$3' is negative"},
           {"b,$(3.06)", "'$(3.06)' is negative"},
           {"b,1e999", "'1e999' is too large"},
           {"b,€3.06", "'€3.06' is in another currency"},
           {"b,C$3.06", "'C$3.06' is in another currency"},
           {"b,3 CHF", "'3 CHF' is in another currency"},
           {"b,\"1,234\"", "'1,234' is ambiguous: it could be 1.234 or 1234"},
           {"b,3,06", "'3,06' is ambiguous"},
           {"b,$1,234.50", "'$1,234.50' is ambiguous"},
           {"b,2.5,x", "it has 3 cells, and the header has 2"},
           {"a,3.07", "'a' has two prices: 3.07 here, and 3.06 on line 2"},
           {"\"b,1\nc,2", "a quote is never closed"},
           {"\"b,1\n\"c\",2", "a quote is not closed"},
           {"b,", "the price of 'b' is empty"},
           {",2", "the instance's name is empty"},
           {"b\x1b,2", "the name 'b\\x1b' has a control character"},
           {"b\xE9,2", "'b\uFFFD' is not UTF-8"}}) {
    const absl::StatusOr<fleet::Prices> prices =
        fleet::ParsePrices(kHeader + ("a,3.06\r\n\r\n" + row));
    EXPECT_TRUE(absl::IsInvalidArgument(prices.status())) << row;
    EXPECT_THAT(ErrorOf(prices), testing::StartsWith("line 4: " + cause));
  }
}

TEST(Prices, RefuseAFileThatCouldBeMisread) {
  for (const auto& [file, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {kHeader, "it is empty"},
           {std::string(5 << 20, '\n'), "it is too large"},
           {std::string("PK\3\4\0\0", 6), "it is not a text file"},
           {"instance,dollars_per_month\na,9",
            "line 1: the header has no column 'dollars_per_hour'"},
           {"dollars_per_hour,gpu\n9,a", "line 1: the header has no column 'instance'"},
           {"instance,usd_per_hour,dollars_per_hour\na,1,2", "line 1: the columns"},
           {"a,x,3.06", "line 1: it has 3 cells, and no header"},
           {"a,1\n" + std::string(kHeader) + "b,2", "line 1: it has a price, and the header"},
           {"In EUR\n" + std::string(kHeader) + "b,2", "line 1: 'In EUR' names another currency"},
           {"instance,dollars_per_hour,currency\na,1,ZAR", "line 2: 'ZAR' is another currency"},
           {"instance,dollars_per_hour,notes\na,3,06", "line 2: '3,06' is ambiguous"},
           {"instance,dollars_per_hour,notes\na,3,50,", "line 2: '3,50' is ambiguous"},
           {"sep=;\na;1.234", "line 2: '1.234' is ambiguous"},
           {"a;3,06\nb;32.773", "line 2: '32.773' is ambiguous"},
           {"instance,dollars_per_hour,notes\na,1,\"x\ny\"\nb,z", "line 4: 'z' is not a number"}})
    EXPECT_THAT(ErrorOf(fleet::ParsePrices(file)), testing::StartsWith(cause));
}

std::string AnyText(const std::vector<std::string>& choices) {
  return choices[Below(choices.size())];
}

// The file that some spreadsheet would save. The prices are in cents.
std::string Saved(const std::map<std::string, size_t>& cents) {
  const std::string separator = AnyText({",", ";", "\t"});
  const std::string ending = AnyText({"", separator}) + AnyText({"\n", "\r\n", "\r"});
  const std::string point = AnyText({".", ","});
  const std::string thousands = AnyText({"", " ", point == "." ? "," : "."});
  const std::string pattern = AnyText({"N", "$N", "N $", "USD N", " $ N "});
  const bool quote_all = Below(2) == 0;
  const bool has_header = Below(3) > 0;
  const size_t turn = Below(3);
  const auto line = [&](std::vector<std::string> cells) {
    if (has_header) std::ranges::rotate(cells, cells.begin() + static_cast<ptrdiff_t>(turn));
    if (!has_header) cells.pop_back();
    for (std::string& cell : cells) {
      if (quote_all || cell.find_first_of(separator + "\"\n") != std::string::npos)
        cell = '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
    }
    return absl::StrJoin(cells, separator) + ending + AnyText({"", "", ending});
  };
  std::string text = AnyText({"", "sep=" + separator + "\n"});
  if (has_header)
    text += line({"Instance", AnyText({"dollars_per_hour", "USD per hour"}), "notes"});
  for (const auto& [name, price] : cents) {
    std::string number = fmt::format("{}{}{:02}", price / 100, point, price % 100);
    if (price >= 100'000) number.insert(number.size() - 6, thousands);
    text += line({name, absl::StrReplaceAll(pattern, {{"N", number}}),
                  AnyText({"", "8", "a;b,c\td", "two\nlines", "19\" rack"})});
  }
  return Below(3) == 0 ? AsUtf16(text, Below(2) == 0) : AnyText({"", "\uFEFF"}) + text;
}

TEST(Prices, SurviveAnyDialect) {
  EXPECT_PROPERTY([] {
    std::map<std::string, size_t> cents;
    for (size_t i = Below(5) + 1; i > 0; --i) {
      cents[AnyText({"p3.2xlarge", "ND96 v4", "a2, spot", "8"}) + std::to_string(i)] =
          Below(Below(2) == 0 ? 1000 : 5'000'000) + 1;
    }
    fleet::Prices expected;
    for (const auto& [name, price] : cents) expected[name] = static_cast<double>(price) / 100;
    const absl::StatusOr<fleet::Prices> prices = fleet::ParsePrices(Saved(cents));
    RC_ASSERT(ErrorOf(prices).empty());
    RC_ASSERT(*prices == expected);
  });
}

TEST(Prices, AreUsableOrRefusedWhateverTheDamage) {
  EXPECT_PROPERTY([] {
    const absl::StatusOr<fleet::Prices> prices =
        fleet::ParsePrices(Mangled(Saved({{"a", 306}, {"b", 123'450}})));
    RC_ASSERT(Printable(MessageOf(prices.status())) == MessageOf(prices.status()));
    for (const auto& [name, price] : prices.value_or(fleet::Prices()))
      RC_ASSERT((!name.empty() && CleanUtf8(name) == name && price > 0 && price <= 1e6));
  });
}

}  // namespace
}  // namespace gpuferry
