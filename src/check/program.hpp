// A kernel decoded for the plain executor. It refers to nothing of LLVM's.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "check/arithmetic.hpp"
#include "common/kernel_module.hpp"
#include "common/primitives.hpp"

namespace metalloid::check {

// A scalar for each lane: from 0 up in the running call, and from -1 down in Program::constants.
// Vectors and aggregates take one for each scalar in them. A pointer takes two: its address, and
// the ObjectId of what it came from.
using Register = int32_t;
inline constexpr Register zero_register = -1;

// Objects are numbered in this order: none, the buffer slots, the threadgroup slots, the program's
// variables, and the private variables of the calls in progress.
using ObjectId = uint64_t;
inline constexpr ObjectId no_object = 0;
inline constexpr ObjectId first_buffer = 1;
inline constexpr ObjectId first_threadgroup_buffer = first_buffer + buffer_slots;
inline constexpr ObjectId first_variable = first_threadgroup_buffer + user_slots;

// Only buffers show their true address. Other objects get one that no host memory has, far from
// their neighbours', and the same in every thread and every run.
constexpr uint64_t address_of(ObjectId object) { return (uint64_t{1} << 62) + (object << 36); }

// A function's address is this plus twice its index: an odd one would mean a virtual method.
inline constexpr uint64_t first_function_address = uint64_t{1} << 61;

inline constexpr uint32_t max_call_depth = 1024;
inline constexpr uint64_t max_private_bytes = uint64_t{1} << 20;  // for a thread, in all its calls

enum class Opcode : uint8_t {
  compute,           // result = function(a, b, c, detail)
  move,              // result = a
  load,              // result = `detail` bytes at the pointer
  store,             // `detail` bytes at the pointer = a
  load_pointer,      // result and the register after it
  store_pointer,     // a and b
  update,            // as load, and atomically stores function(result, a)
  compare_exchange,  // as load, and atomically stores b if the result is a
  copy_bytes,        // c bytes, from the pointer in a and b, aligned to `detail`; see copied_types
  fill_bytes,        // c bytes of the value a
  primitive,         // result = the Primitive `detail` of a and b
  call,              // of the function at address a; `detail` indexes Function::arguments
  jump,              // to Function::branches[detail], whose cases test a
  leave,             // returns Function::arguments[detail]
  trap,

  // Only the checker's programs have these.
  fence,
  unset,      // result holds the variable Program::scalars[detail], before it is written
  subscript,  // result came from the index a, of `offset` bits, into an array of `detail`
  probe,      // looks at a, b, c and the pointer's address, for the Probe `detail`
};

enum class Probe : uint32_t {
  finite,        // a is the result of the others. Their exponents: `offset`, the pointer's object
  fast_tanh,     // a is its operand
  nan_exchange,  // a says that a compare-exchange of floats met a NaN
};

struct Site {
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  std::string function;

  std::string text() const;  // "file:line:column"
};

enum class Space : uint8_t { device, constant, threadgroup, thread };

// How findings name an argument or a variable, and the elements in it.
struct Label {
  std::string name;
  Space space = Space::thread;
  uint64_t size = 0;
  uint64_t element_size = 1;
  uint64_t start = 0;               // where element 0 is, in a buffer bound with an offset
  std::vector<uint64_t> extents{};  // of an array, outermost first
  bool is_array = false;
};

// What a byte of memory holds. Padding counts as defined.
enum ByteState : uint8_t { defined_byte, unwritten_byte, tainted_byte };

struct Pointer {
  Register address = zero_register;
  Register object = zero_register;

  bool operator==(const Pointer&) const = default;
};

struct Instruction {
  Opcode opcode = Opcode::trap;
  bool polls = false;  // an atomic or volatile read: a loop around it may be waiting for others
  bool is_atomic = false;
  bool stays_in_element = false;  // it finds a member or an element: it is no pointer arithmetic
  Arithmetic operation = Arithmetic::add;
  uint8_t alignment = 1;  // that the access was promised
  uint32_t detail = 0;
  Register result = 0;
  Register a = zero_register;
  Register b = zero_register;
  Register c = zero_register;
  Pointer pointer{};
  uint32_t offset = 0;  // added to the pointer
  uint32_t site = 0;    // in Program::sites
  LaneFunction function = nullptr;
};

struct Move {
  Register to;
  Register from;
};

struct Edge {
  uint64_t value = 0;  // of the case
  uint32_t stop = 0;
  std::vector<Move> moves{};  // for the phis that it leads to
};

// Part of a private variable, or with a size of 0 the whole of it.
struct JoinTarget {
  Pointer pointer;
  uint64_t size = 0;

  bool operator==(const JoinTarget&) const = default;
};

// Where the sides of a branch meet, and all that they can have changed by then.
struct Join {
  uint32_t stop = 0;
  std::vector<Register> registers{};
  std::vector<JoinTarget> targets{};
};

struct Branch {
  std::vector<Edge> cases;
  Edge otherwise;
  std::optional<Join> join;  // for the checker, if the branch only chooses between values
};

// Where lanes wait. Of the stops that have lanes, the earliest runs.
struct Stop {
  bool ends_pass = false;  // lanes gather here after a pass of a loop, and go to its header
  uint32_t target = 0;     // that header's stop, or else a block's first instruction
  uint32_t site = 0;       // of the loop whose pass it ends
  bool heads_loop = false;
};

struct PrivateVariable {
  Label label;
  uint64_t offset = 0;  // among the function's private bytes
  Pointer pointer;
  bool holds_pointers = false;
};

struct Function {
  std::string name;
  uint32_t parameter_registers = 0;  // they come first
  uint32_t result_registers = 0;
  uint32_t registers = 0;
  uint64_t private_bytes = 0;
  uint32_t first_site = 0;              // its sites are consecutive
  uint32_t site_count = 0;              // 0 outside the user's code
  std::vector<ByteState> first_states;  // of the private bytes, for the checker
  std::vector<PrivateVariable> variables;
  std::vector<Instruction> code;
  std::vector<Stop> stops;
  std::vector<Branch> branches;
  std::vector<std::vector<Register>> arguments;

  // For the checker, the first states of what a copy moves, by its `result`. The first is empty.
  std::vector<std::vector<ByteState>> copied_types{1};
};

struct Variable {
  Label label;
  std::vector<std::byte> bytes;
  std::vector<ByteState> first_states{};  // for the checker, in threadgroup memory
};

struct Program {
  KernelInfo info;
  std::vector<Function> functions;  // the entry comes first
  std::vector<Variable> variables;
  std::vector<Lanes> constants;
  std::vector<Site> sites;    // the first is the kernel's own line
  std::deque<Label> scalars;  // variables that became registers
};

struct DecodeOptions {
  bool for_checker = false;
  bool fast_math = false;  // the source may be assumed to make no infinity and no NaN
};

// Throws Fault for what docs/ir.md does not allow, naming it and its source line.
Program decode(const KernelModule& kernel, DecodeOptions options = {});

}  // namespace metalloid::check
