// A document as one HTML file, which loads nothing and runs no script.
#pragma once

#include <string>

#include "lib/output/document/document.h"

namespace gpuferry::output {

std::string RenderHtml(const Document& document);
// For a notebook's page: one element, whose styles reach nothing outside it.
std::string RenderHtmlFragment(const Document& document);

// Every text that goes into a page goes through this.
std::string Escape(std::string_view text);

}  // namespace gpuferry::output
