// Counts what a regular expression finds, with streams, maps and exceptions, as many times as the argument says.
#include <iostream>
#include <map>
#include <regex>
#include <sstream>

int main(int, char **argv) {
  const std::regex pair("([a-z]+)=([0-9x]+)");
  std::map<std::string, long> sums;
  for (int round = std::stoi(argv[1]); round > 0; round--) {
    std::ostringstream lines;
    for (int i = 0; i < 5000; i++) {
      lines << "key" << char('a' + i % 26) << char('a' + i % 7) << '=' << (i % 100 ? "" : "x") << i * round << " ; ";
    }
    const std::string text = lines.str();
    for (std::sregex_iterator found(text.begin(), text.end(), pair), end; found != end; ++found) {
      try {
        sums[(*found)[1]] += std::stol((*found)[2]);
      } catch (const std::invalid_argument &) {
        sums["bad"]++;
      }
    }
  }
  std::cout << sums.size() << ' ' << sums["keyab"] << ' ' << sums["bad"] << '\n';
}
