// A file without directives, most of which is the standard library.
#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <vector>

void print_commonest(std::istream &input, std::size_t most) {
  std::map<std::string, int> counts;
  for (std::string word; input >> word;) counts[word]++;
  std::vector<std::pair<std::string, int>> words(counts.begin(), counts.end());
  std::sort(words.begin(), words.end(), [](auto &one, auto &other) { return one.second > other.second; });
  words.resize(std::min(most, words.size()));
  for (auto &[word, count] : words) std::cout << word << ' ' << count << '\n';
}
