// A program, as the machine runs it. engine/machine.py writes its instructions.
#pragma once

#include "layout_chain.h"
#include "layout_pad.h"
#include "layout_stack.h"
#include "layout_tokens.h"

namespace tabcollate {

struct Key {
  std::vector<int64_t> sources;
  std::unique_ptr<Layout> layout;  // null if only Python has it

  explicit Key(Arguments given) : sources(given.integers()) {
    if (given.takes_none()) return;
    Arguments op = given.tuple();
    const std::string name = op.name();
    if (name == "pad") layout = std::make_unique<PadLayout>(op);
    if (name == "stack") layout = std::make_unique<StackLayout>(op);
    if (name == "chain") layout = std::make_unique<ChainLayout>(op);
    if (name == "keyed") layout = std::make_unique<KeyedLayout>();
    if (name == "multi_hot") layout = std::make_unique<MultiHotLayout>(op);
    if (name == "tokens") layout = std::make_unique<TokensLayout>(op);
    require(layout && !sources.empty(), "unknown layout");
  }
};

struct Program {
  static constexpr const char* kName = "tabcollate.program";

  std::vector<std::optional<Read>> reads;
  std::vector<Source> sources;
  std::vector<std::vector<int64_t>> alignments;  // pairs of sources
  std::vector<Key> keys;

  explicit Program(Arguments given) {
    for (Arguments each = given.tuple(); !each.empty();) {
      if (each.takes_none()) reads.emplace_back();
      else reads.emplace_back(std::in_place, each.tuple());
    }
    for (Arguments each = given.tuple(); !each.empty();) sources.emplace_back(each.tuple(), reads);
    for (Arguments each = given.tuple(); !each.empty();) {
      check(alignments.emplace_back(each.integers()));
      require(alignments.back().size() == 2, "an alignment is a pair");
    }
    for (Arguments each = given.tuple(); !each.empty();)
      check(keys.emplace_back(each.tuple()).sources);
    for (const Key& key : keys) round_ahead(key);
  }

 private:
  // A layout only moves values, so they can be rounded before it.
  void round_ahead(const Key& key) {
    for (const int64_t index : key.sources) {
      Source& source = sources[size_t(index)];
      if (!key.layout || !source.decoder) return;
      source.round_to_bfloats();
    }
  }

  void check(const std::vector<int64_t>& indices) const {
    for (const int64_t index : indices) require(uint64_t(index) < sources.size(), "no such source");
  }
};

}  // namespace tabcollate
