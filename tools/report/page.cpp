#include "tools/report/page.hpp"

#include "tools/io/text.hpp"
#include "tools/report/measurements.hpp"

namespace deepnet::tools {
namespace {

#include "page_assets.inc"  // kPageStyle and kPageScript, which the build makes from web/

}  // namespace

std::string page_of(Json data, const std::string& title) {
  data["measurements"] = drawn_measurements();
  data["title"] = title;
  // With no '<' in it, the data cannot end its element. The scripts put it on the page only as text.
  const std::string escaped = replace_all(to_text(data), "<", "\\u003c");
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>deepnet report</title><link rel="icon" href="data:,"><style>{}</style></head>
<body><main></main><noscript>This page draws its figures with JavaScript.</noscript>
<script id="data" type="application/json">{}</script>
<script>{}</script></body></html>
)",
                     kPageStyle, escaped, kPageScript);
}

}  // namespace deepnet::tools
