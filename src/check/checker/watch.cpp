#include "check/checker/watch.hpp"

#include <algorithm>
#include <span>

#include "common/scalar_bytes.hpp"

namespace metalloid::check {
namespace {

Space space_of(const Argument& argument) {
  if (argument.space == ArgumentSpace::threadgroup) return Space::threadgroup;
  return argument.space == ArgumentSpace::device ? Space::device : Space::constant;
}

bool overlap(const Object& a, const Object& b) {
  return a.address < b.address + b.size && b.address < a.address + a.size;
}

// Kernels may leave an element's padding alone, and only a plain scalar or vector surely has none.
bool may_have_padding(const ValueType& type) {
  return uint64_t{scalar_bytes(type.scalar)} * type.lanes != type.size;
}

}  // namespace

SharedWatches::SharedWatches(Launch& launch, uint32_t fresh, bool alone) {
  add_arguments(launch, fresh, alone);
  std::vector<Object>& objects = launch.memory.objects();
  for (size_t i = 0; i < launch.program.variables.size(); ++i) {
    const Variable& variable = launch.program.variables[i];
    add(objects[first_variable + i], variable.label).first_states = &variable.first_states;
  }
  Watch* nameless = &add(objects[no_object], {.name = "", .space = Space::device}).watch;
  for (Object& object : objects) {
    if (!object.watch) object.watch = nameless;
  }

  // A pointer that was read from memory leads to one of these.
  const auto slots = std::span(objects).subspan(first_buffer, user_slots);
  for (Object& buffer : launch.memory.buffers()) {
    const auto bound = std::ranges::find_if(slots, [&](const Object& slot) {
      return slot.address == buffer.address && slot.size == buffer.size && slot.watch != nameless;
    });
    if (bound != slots.end()) {
      buffer.watch = bound->watch;
      continue;
    }
    add(buffer, {.name = "", .space = Space::device}).watch.may_race = true;
    share_states(buffer);
  }
}

SharedWatches::Entry& SharedWatches::add(Object& object, Label label) {
  Entry& entry = entries_.emplace_back(Entry{.label = std::move(label)});
  entry.label.size = object.size;
  entry.watch.label = &entry.label;
  object.watch = &entry.watch;
  if (entry.label.space == Space::threadgroup) {
    entry.states.resize(object.size);
    entry.blames.resize(object.size);
    entry.watch = {&entry.label, entry.states.data(), &entry.blames, 0, true};
  }
  return entry;
}

void SharedWatches::add_arguments(Launch& launch, uint32_t fresh, bool alone) {
  const KernelInfo& kernel = launch.program.info;
  std::vector<Object*> buffers;
  std::vector<const Object*> outputs;
  for (const Argument& argument : kernel.arguments) {
    const bool is_buffer = argument.space != ArgumentSpace::threadgroup;
    Object& object =
        launch.memory
            .objects()[(is_buffer ? first_buffer : first_threadgroup_buffer) + argument.index];
    const backend::Binding& binding = launch.dispatch.buffers[argument.index];
    Entry& entry = add(object, {.name = argument.name,
                                .space = space_of(argument),
                                .element_size = std::max<uint64_t>(argument.element.size, 1),
                                .start = is_buffer ? binding.offset : 0,
                                .is_array = !argument.is_reference});
    const bool is_fresh = is_buffer && (fresh >> argument.index & 1) != 0;
    if (is_fresh && !argument.used) unused_.push_back(&entry.label);
    if (!is_buffer || !binding.memory) continue;
    buffers.push_back(&object);
    if (argument.writable) outputs.push_back(&object);
    if (!is_fresh) continue;
    entry.fresh = &argument;
    entry.states.resize(binding.offset, defined_byte);
    entry.states.resize(object.size, unwritten_byte);
    fresh_.emplace_back(object, &entry);
  }

  // Reads of memory that nothing writes need no record.
  for (Object* buffer : buffers) {
    buffer->watch->may_race = !alone || kernel.follows_pointers ||
                              std::ranges::any_of(outputs, [&](const Object* output) {
                                return overlap(*buffer, *output);
                              });
    share_states(*buffer);
  }
}

// A fresh output can be written through any argument that lies in it.
void SharedWatches::share_states(Object& object) const {
  for (const auto& [whole, entry] : fresh_) {
    const uint64_t start = object.address - whole.address;
    if (start <= whole.size && object.size <= whole.size - start) {
      object.watch->states = entry->states.data() + start;
      return;
    }
  }
}

void SharedWatches::begin_threadgroup() {
  for (Entry& entry : entries_) {
    if (entry.label.space != Space::threadgroup) continue;
    if (entry.first_states) {
      std::ranges::copy(*entry.first_states, entry.states.begin());
    } else {
      std::ranges::fill(entry.states, unwritten_byte);
    }
  }
}

void SharedWatches::find_unwritten(Findings& findings) const {
  for (const Label* label : unused_) findings.unused_output(*label);
  for (const auto& [object, entry] : fresh_) {
    const Label& label = entry->label;
    const bool any_byte_will_do = may_have_padding(entry->fresh->element);
    uint64_t first = 0;
    uint64_t count = 0;
    for (uint64_t start = label.start; start < label.size; start += label.element_size) {
      const std::span element(entry->watch.states + start,
                              std::min(label.element_size, label.size - start));
      const auto unwritten = static_cast<size_t>(std::ranges::count(element, unwritten_byte));
      if (unwritten == 0 || (any_byte_will_do && unwritten < element.size())) continue;
      if (count++ == 0)
        first = start + (std::ranges::find(element, unwritten_byte) - element.begin());
    }
    if (count != 0) findings.unwritten(label, first, count, entry->watch.a_write);
  }
}

}  // namespace metalloid::check
