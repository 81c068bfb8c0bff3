#include <cmath>

#include "lib/base/address.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

TEST(Sizes, AreReadAsPeopleTypeThem) {
  for (const char* text : {"64MiB", "64M", "64 MiB", " 64mib ", "2^26", "67_108_864", "0.0625GiB"})
    EXPECT_EQ(Must(ParseBytes(text)), 64 * kMiB) << text;
  EXPECT_EQ(Must(ParseBytes("1.5gb")), 1'500'000'000U);
  EXPECT_EQ(Must(ParseBytes("18446744073709551615")), UINT64_MAX);
  EXPECT_EQ(Must(ParseCount("3.2e7")), 32'000'000U);
}

TEST(Sizes, ThatCannotBeAreRefusedWithTheCause) {
  EXPECT_THAT(ErrorOf(ParseBytes("-1")), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(ParseBytes("18446744073709551616")), HasSubstr("too large"));
  EXPECT_THAT(ErrorOf(ParseBytes("1.5")), HasSubstr("whole number"));
  EXPECT_THAT(ErrorOf(ParseBytes("64 parsecs")), HasSubstr("not a size"));
  EXPECT_THAT(ErrorOf(ParseByteList("32,000,000")), HasSubstr("commas"));
  EXPECT_THAT(ErrorOf(ParseByteList("1..1TB+1")), HasSubstr("more than"));
}

TEST(Sizes, ComeInListsAndRanges) {
  EXPECT_THAT(Must(ParseByteList("1..5,1KiB")), ElementsAre(1, 2, 4, 5, 1024));
  EXPECT_THAT(Must(ParseByteList("10..40:4")), ElementsAre(10, 20, 30, 40));
  EXPECT_THAT(Must(ParseByteList("10..35+10")), ElementsAre(10, 20, 30));
}

TEST(Sizes, ReadBackAsTheyWerePrinted) {
  EXPECT_PROPERTY([](uint64_t any) {
    RC_ASSERT(Must(ParseBytes(std::to_string(any))) == any);
    const uint64_t bytes = any >> 24;
    const auto rounded = static_cast<double>(Must(ParseBytes(FormatBytes(bytes))));
    RC_ASSERT(std::abs(rounded - static_cast<double>(bytes)) <= 0.006 * rounded);
  });
}

TEST(Sizes, InARangeAscendFromItsFirstToItsLast) {
  EXPECT_PROPERTY([](uint64_t a, uint64_t b, bool counted) {
    const uint64_t first = std::max<uint64_t>(1, std::min(a, b));
    const uint64_t last = std::max({first, a, b});
    const auto values =
        Must(ParseByteList(fmt::format("{}..{}{}", first, last, counted ? ":7" : "")));
    RC_ASSERT(values.front() == first && values.back() == last && std::ranges::is_sorted(values));
  });
}

TEST(Quantities, NeedTheirUnits) {
  EXPECT_EQ(Must(ParseSeconds("1h30m")), 5400);
  EXPECT_DOUBLE_EQ(Must(ParseSeconds("8 ms")), 0.008);
  EXPECT_EQ(Must(ParseRate("20GB/s")), 20e9);
  EXPECT_EQ(Must(ParseShare("5%")), 0.05);
  EXPECT_THAT(ErrorOf(ParseSeconds("8")), HasSubstr("with a unit"));
  EXPECT_THAT(ErrorOf(ParseRate("20")), HasSubstr("with a unit"));
  EXPECT_THAT(ErrorOf(ParseShare("5")), HasSubstr("below 1"));
}

TEST(Quantities, AreFiniteOrRefusedInPrintableWords) {
  EXPECT_PROPERTY([] {
    for (const auto& result : {ParseSeconds(Mangled("1h30.5m")), ParseRate(Mangled("2.5GB/s")),
                               ParseNumber(Mangled("1.5e2%")), ParseShare(Mangled("0.05"))}) {
      RC_ASSERT((result.ok()
                     ? std::isfinite(*result) && *result >= 0
                     : Printable(MessageOf(result.status())) == MessageOf(result.status())));
    }
    for (const auto& list :
         {ParseByteList(Mangled("1KiB..1.5MB:4,2^5")), ParseCountList(Mangled("1k..9k+2k"))}) {
      RC_ASSERT((list.ok() ? !list->empty() : absl::IsInvalidArgument(list.status())));
    }
    const std::string word = Mangled("true");
    RC_ASSERT((!ParseSwitch(word).value_or(false) || Trim(word) == "true"));
  });
}

TEST(Addresses, ComeInEveryKind) {
  EXPECT_EQ(Must(Address::Parse("gpu1")).ToString(), "gpu1:7461");
  EXPECT_EQ(Must(Address::Parse("unix")).ToString(), "UNIX:7461");
  EXPECT_EQ(Must(Address::Parse("::1")).ToString(), "[::1]:7461");
  EXPECT_EQ(Must(Address::Parse("unix:///run/a b.sock")).host, "/run/a b.sock");
  EXPECT_EQ(Must(Address::Parse("ssh://me@gpu1:2222")),
            (Address{Address::Kind::kSsh, "me@gpu1", 2222}));
  for (const char* local : {"localhost", "127.1.2.3:1", "[::1]:1", "unix:x"})
    EXPECT_TRUE(Must(Address::Parse(local)).IsLocal()) << local;
  for (const char* remote : {":1", "[::]:1", "127.example.com"})
    EXPECT_FALSE(Must(Address::Parse(remote)).IsLocal()) << remote;
  for (const char* bad : {"", "7461", "a:70000", "http://a", "ssh://-oProxyCommand=x", "ssh://a;b"})
    EXPECT_FALSE(Address::Parse(bad).ok()) << bad;
}

TEST(Addresses, ThatAreAcceptedReadBackAndAreNoOptionToSsh) {
  EXPECT_PROPERTY([] {
    for (const char* valid : {"ssh://me@gpu-1:22", "[fe80::1%eth0]:1", "gpu.example.com:7461"}) {
      const absl::StatusOr<Address> address = Address::Parse(Mangled(valid));
      RC_ASSERT((!address.ok() || (Must(Address::Parse(address->ToString())) == *address &&
                                   !address->host.starts_with('-'))));
    }
  });
}

TEST(Text, IsCleanedOnceAndForAll) {
  EXPECT_EQ(CleanUtf8("a\xFF\xC0\x80é"), "a\uFFFD\uFFFD\uFFFDé");
  EXPECT_PROPERTY([](const std::string& any) {
    RC_ASSERT(CleanUtf8(CleanUtf8(any)) == CleanUtf8(any));
    RC_ASSERT(std::ranges::none_of(Printable(any), [](unsigned char c) { return c < ' '; }));
  });
}

TEST(Text, WithoutAByteOrderMarkIsUtf8WhateverItStartsWith) {
  EXPECT_EQ(DecodeText("\xEF\xBB\xBFgpu1"), "gpu1");
  EXPECT_EQ(DecodeText("+/v8abc"), "+/v8abc");
  EXPECT_EQ(DecodeText("# caf\xE9\ngpu1"), "# caf\xE9\ngpu1");
  EXPECT_EQ(DecodeText(""), "");
}

TEST(Text, InUtf16MayEndInAStrayByte) {
  EXPECT_EQ(DecodeText(std::string("\xFF\xFE{\0}\0\n", 7)), "{}");
}

TEST(Text, InUtf16GoesOnAfterAnUnpairedSurrogate) {
  EXPECT_EQ(DecodeText(std::string("\xFF\xFE\x3D\xD8x\0\x00\xDEy\0\x3D\xD8", 12)),
            "\uFFFDx\uFFFDy\uFFFD");
}

TEST(Text, IsPrintedWithoutWhatWouldReorderOrBreakItsLine) {
  EXPECT_EQ(Printable("a\u202Eb\u202C\u2066\u2069\u200F\u2028"),
            "a\\u202eb\\u202c\\u2066\\u2069\\u200f\\u2028");
}

TEST(Text, HasTheWidthThatATerminalGivesIt) {
  EXPECT_EQ(TextWidth("gpu"), 3U);
  EXPECT_EQ(TextWidth("東京"), 4U);
  EXPECT_EQ(TextWidth("e\u0301"), 1U);
  EXPECT_EQ(Printable("\x7F\u0085é\xFF"), "\\x7f\\x85é\uFFFD");
}

TEST(Text, InUtf16IsTheSameText) {
  EXPECT_EQ(DecodeText(std::string("\xFE\xFF\xD8\x3D\xDE\x00\x00\xE9", 8)), "\U0001F600é");
  EXPECT_PROPERTY([](std::string text) {
    std::string wide = "\xFF\xFE";
    for (char& c : text) wide.append({c = static_cast<char>(c & 0x7F), '\0'});
    RC_ASSERT(DecodeText(wide) == text);
  });
}

}  // namespace
}  // namespace gpuferry
