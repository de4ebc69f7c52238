// The PTX of a bulk product. It is one piece of inline assembly, because wgmma runs in the
// background and nothing else may touch its registers meanwhile.
//
// Shared memory holds the stages, and then the control area. A stage holds a's lines and then b's,
// swizzled over 128 bytes. Where K is contiguous, a line is part of one row of a or column of b.
// Otherwise lines come in boxes of 64, each line one k of 64 rows or columns.
#include <fmt/format.h>

#include <array>
#include <bit>
#include <iterator>

#include "cuda/matrices/assembly.hpp"
#include "cuda/matrices/bulk_plan.hpp"
#include "cuda/variant.hpp"

namespace metalloid::cuda {
namespace {

constexpr uint32_t line_bytes = BulkPlan::line_bytes;
constexpr uint32_t slice_bytes = 32;  // of K, in one instruction
constexpr uint32_t chunk_bytes = 16;  // which the swizzle moves whole
constexpr uint32_t map_bytes = tensor_map_bytes / 2;

// Within the control area, which starts with the two tensor maps.
constexpr uint32_t full_barriers_at = 256;
constexpr uint32_t empty_barriers_at = 320;
constexpr uint32_t step_count_at = 384;

enum Input : unsigned { memory, maps, a_address, a_stride, b_address, b_stride, m, n, k };

class Writer {
 public:
  explicit Writer(const BulkPlan& plan) : plan_(plan) {}

  std::string write() {
    line("{{");
    declare();
    locate();
    copy_first(plan_.a, plan_.rows, 0, a_address, m);
    copy_first(plan_.b, plan_.columns, plan_.a_bytes(), b_address, n);
    build_map(0, plan_.a, plan_.rows, a_address, m);
    build_map(1, plan_.b, plan_.columns, b_address, n);
    start_pipeline();
    main_loop();
    finish();
    line("}}");
    return std::move(text_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> form, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text_), form, std::forward<Arguments>(arguments)...);
    text_ += "\n\t";
  }

  std::string input(unsigned which) const { return fmt::format("${}", plan_.sum_count() + which); }

  void declare() {
    line(".reg .pred p, leads, is_first, is_producer;");
    line(".reg .b32 t, u, thread, warp, ring, control, steps, step, stage, phase;");
    line(".reg .b32 last_stage, last_phase, next, to, full, a_start, b_start;");
    line(".reg .b32 own_line, own_byte, room;");
    line(".reg .b64 wide, map, a_tile, b_tile, a_slice, b_slice;");
    if (plan_.promotes) line(".reg .f32 part<{}>;", plan_.run_width / 2);
  }

  void locate() {
    line("mov.u32 thread, %tid.x;");
    line("shr.u32 warp, thread, 5;");
    line("shfl.sync.idx.b32 warp, warp, 0, 31, -1;");  // shows ptxas that it is uniform
    line("elect.sync _|leads, -1;");
    line("add.u32 ring, {}, 1023;", input(memory));
    line("and.b32 ring, ring, -1024;");
    line("add.u32 control, ring, {};", plan_.stages * plan_.stage_bytes());

    // Each threadgroup of a launch has its own maps.
    line("mov.u32 t, %ctaid.z;");
    for (const char axis : {'y', 'x'}) {
      line("mov.u32 u, %nctaid.{};", axis);
      line("mul.lo.u32 t, t, u;");
      line("mov.u32 u, %ctaid.{};", axis);
      line("add.u32 t, t, u;");
    }
    line("mad.wide.u32 map, t, {}, {};", tensor_map_bytes, input(maps));

    // Where this warpgroup's lines start in a stage.
    line("shr.u32 t, warp, 2;");
    line("mul.lo.u32 u, t, {};", 256 / plan_.groups_down + 1);  // divides, where ptxas would not
    line("shr.u32 u, u, 8;");
    line("mad.lo.s32 t, u, -{}, t;", plan_.groups_down);
    line("mad.lo.u32 a_start, t, {}, ring;", 64 * line_bytes);
    line("mad.lo.u32 b_start, u, {}, ring;", plan_.width * line_bytes);
    line("add.u32 b_start, b_start, {};", plan_.a_bytes());

    // Eight threads copy a line of the first stage.
    line("shr.u32 own_line, thread, 3;");
    line("and.b32 t, thread, 7;");
    line("mul.lo.u32 own_byte, t, {};", chunk_bytes);
    line("and.b32 u, own_line, 7;");
    line("xor.b32 t, t, u;");
    line("mad.lo.u32 to, t, {}, ring;", chunk_bytes);
    line("mad.lo.u32 to, own_line, {}, to;", line_bytes);
  }

  // The threads copy the first stage themselves, so that it arrives while the maps are being built.
  void copy_first(BulkFactor factor, uint32_t count, uint32_t start, Input address, Input extent) {
    const uint32_t lines = factor.k_is_contiguous ? count : plan_.line_elements();
    const uint32_t boxes = factor.k_is_contiguous ? 1 : (count + lines - 1) / lines;
    line("min.u32 room, {}, {};", input(factor.k_is_contiguous ? k : extent),
         boxes * plan_.line_elements());
    line("mul.lo.u32 room, room, {};", plan_.element_bytes);
    line("sub.s32 room, room, own_byte;");
    for (uint32_t first = 0; first < lines; first += 4 * plan_.warps) {
      line("add.u32 t, own_line, {};", first);
      line("cvt.u32.u64 u, {};", input(address + 1));
      line("mad.wide.u32 wide, t, u, {};", input(address));
      line("mad.wide.u32 wide, own_byte, 1, wide;");
      line("setp.lt.u32 p, t, {};", input(factor.k_is_contiguous ? extent : k));
      line("selp.b32 u, room, 0, p;");
      line("setp.lt.u32 p, t, {};", lines);
      for (uint32_t box = 0; box < boxes; ++box) {
        line("sub.s32 t, u, {};", box * line_bytes);
        line("min.relu.s32 t, t, {};", chunk_bytes);  // what is not read becomes zeros
        line("@p cp.async.cg.shared.global [to+{}], [wide+{}], {}, t;",
             start + (box * lines + first) * line_bytes, box * line_bytes, chunk_bytes);
      }
    }
  }

  // The map covers just the tile's part of the factor, and the engine fills the rest with zeros.
  void build_map(unsigned index, BulkFactor factor, uint32_t count, Input address, Input extent) {
    auto set = [&](std::string_view field, unsigned bits, const std::string& value) {
      line("@leads tensormap.replace.tile.{}.shared::cta.b1024.b{} [t], {};", field, bits, value);
    };
    const uint32_t box_lines = factor.k_is_contiguous ? count : plan_.line_elements();
    line("setp.ne.u32 p, warp, {};", index);
    line("@p bra.uni built_{};", index);
    line("add.u32 t, control, {};", index * map_bytes);
    line("mad.lo.u32 u, thread, 4, control;");
    line("st.shared.b32 [u], 0;");
    line("bar.warp.sync -1;");
    set("global_address", 64, input(address));
    set("rank", 32, "1");
    set("box_dim", 32, fmt::format("0, {}", plan_.line_elements()));
    set("box_dim", 32, fmt::format("1, {}", box_lines));
    set("global_dim", 32, "0, " + input(factor.k_is_contiguous ? k : extent));
    set("global_dim", 32, "1, " + input(factor.k_is_contiguous ? extent : k));
    set("global_stride", 64, "0, " + input(address + 1));
    set("element_stride", 32, "0, 1");
    set("element_stride", 32, "1, 1");
    set("elemtype", 32, fmt::to_string(plan_.element_bytes / 2));  // u8, u16 or u32
    set("interleave_layout", 32, "0");
    set("swizzle_mode", 32, "3");
    set("fill_mode", 32, "0");
    line("bar.warp.sync -1;");
    line("add.u64 wide, map, {};", index * map_bytes);
    line(
        "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
        "[wide], [t], 128;");
    line("fence.proxy.tensormap::generic.acquire.gpu [wide], 128;");
    line("cp.async.bulk.commit_group;");  // without this wait, the fence can finish too early
    line("cp.async.bulk.wait_group.read 0;");
    line("built_{}:", index);
  }

  // One thread's count of steps serves for all, so that no misuse can leave a barrier waiting.
  void start_pipeline() {
    line("setp.ne.u32 p, thread, 64;");
    line("@p bra barriers_set;");
    for (uint32_t stage = 0; stage < plan_.stages; ++stage) {
      line("mbarrier.init.shared::cta.b64 [control+{}], 1;", full_barriers_at + 8 * stage);
      line("mbarrier.init.shared::cta.b64 [control+{}], {};", empty_barriers_at + 8 * stage,
           plan_.warps);
    }
    line("mbarrier.arrive.shared::cta.b64 _, [control+{}];", full_barriers_at);
    line("add.u32 t, {}, {};", input(k), plan_.line_elements() - 1);
    line("shr.u32 t, t, {};", std::countr_zero(plan_.line_elements()));
    line("st.shared.b32 [control+{}], t;", step_count_at);
    line("fence.proxy.async.shared::cta;");
    line("barriers_set:");
    line("barrier.sync.aligned 0;");
    line("ld.shared.b32 steps, [control+{}];", step_count_at);
    line("shfl.sync.idx.b32 steps, steps, 0, 31, -1;");
    line("setp.eq.u32 is_producer, warp, 0;");

    line("mov.u32 next, 1;");
    line("fill:");
    line("min.u32 t, steps, {};", plan_.stages);
    line("setp.lt.and.u32 p, next, t, is_producer;");
    line("@!p bra.uni filled;");
    copy_into("next");
    line("bra.uni fill;");
    line("filled:");
    line("cp.async.wait_all;");
    line("fence.proxy.async.shared::cta;");
    line("barrier.sync.aligned 0;");
  }

  // Starts the copies for the step `next`, and moves that on.
  void copy_into(std::string_view stage) {
    line("mad.lo.u32 to, {}, {}, ring;", stage, plan_.stage_bytes());
    line("mad.lo.u32 full, {}, 8, control;", stage);
    line("add.u32 full, full, {};", full_barriers_at);
    line("mul.lo.u32 t, next, {};", plan_.line_elements());
    line("elect.sync _|p, -1;");
    line("@p mbarrier.arrive.expect_tx.shared::cta.b64 _, [full], {};", plan_.stage_bytes());
    copy_factor(0, plan_.a, plan_.rows, 0);
    copy_factor(1, plan_.b, plan_.columns, plan_.a_bytes());
    line("add.u32 next, next, 1;");
  }

  void copy_factor(unsigned index, BulkFactor factor, uint32_t count, uint32_t start) {
    const uint32_t box = factor.k_is_contiguous ? count : plan_.line_elements();
    line("add.u64 wide, map, {};", index * map_bytes);
    for (uint32_t first = 0; first < count; first += box) {
      line("mov.u32 u, {};", first);
      line(
          "@p cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes "
          "[to+{}], [wide, {{{}}}], [full];",
          start + first * line_bytes, factor.k_is_contiguous ? "t, u" : "u, t");
    }
  }

  void main_loop() {
    for (uint32_t i = 0; i < plan_.sum_count(); ++i) line("mov.b32 ${}, 0;", i);
    for (const char* counter : {"step", "stage", "phase", "last_stage", "last_phase"}) {
      line("mov.u32 {}, 0;", counter);
    }
    line("take_step:");
    wait("filled_stage", full_barriers_at, "stage", "phase");
    describe("a_tile", "a_start", plan_.a);
    describe("b_tile", "b_start", plan_.b);
    line("setp.eq.u32 is_first, step, 0;");
    plan_.promotes ? multiply_and_promote() : multiply_in_place();
    line("mov.u32 last_stage, stage;");
    line("mov.u32 last_phase, phase;");
    line("add.u32 stage, stage, 1;");
    line("setp.eq.u32 p, stage, {};", plan_.stages);
    line("@p mov.u32 stage, 0;");
    line("@p xor.b32 phase, phase, 1;");
    line("add.u32 step, step, 1;");
    line("setp.lt.u32 p, step, steps;");
    line("@p bra.uni take_step;");
  }

  void wait(std::string_view label, uint32_t barriers, std::string_view stage,
            std::string_view phase) {
    line("mad.lo.u32 t, {}, 8, control;", stage);
    line("{}:", label);
    line("mbarrier.try_wait.parity.shared::cta.b64 p, [t+{}], {};", barriers, phase);
    line("@!p bra {};", label);
  }

  // A matrix descriptor counts in 16 bytes: the start, the distance between boxes, and that between
  // groups of 8 lines. Its top bits choose the swizzle.
  void describe(std::string_view tile, std::string_view start, BulkFactor factor) {
    const uint32_t between_boxes = factor.k_is_contiguous ? 1 : 64 * line_bytes / 16;
    line("mad.lo.u32 t, stage, {}, {};", plan_.stage_bytes(), start);
    line("and.b32 t, t, 0x3ffff;");
    line("shr.u32 t, t, 4;");
    line("or.b32 t, t, {};", between_boxes << 16);
    line("mov.b64 {}, {{t, {}}};", tile, 8 * line_bytes / 16 | 1U << 30);
  }

  // One step stays in flight, so the stage that comes free is the last one.
  void multiply_in_place() {
    line("wgmma.fence.sync.aligned;");
    for (uint32_t slice = 0; slice < line_bytes / slice_bytes; ++slice) {
      for (uint32_t band = 0; band < plan_.bands; ++band) {
        multiply(register_list(band * plan_.width / 2, plan_.width / 2), band, 0, slice, true);
      }
    }
    line("wgmma.commit_group.sync.aligned;");
    line("wgmma.wait_group.sync.aligned 1;");
    line("and.pred p, leads, !is_first;");
    release("p", "last_stage");
    refill();
  }

  void multiply_and_promote() {
    const uint32_t count = plan_.run_width / 2;
    for (uint32_t first = 0; first < plan_.sum_count(); first += count) {
      line("wgmma.fence.sync.aligned;");
      for (uint32_t slice = 0; slice < line_bytes / slice_bytes; ++slice) {
        multiply(register_list(0, count, "part"), 2 * first / plan_.width, 2 * first % plan_.width,
                 slice, slice != 0);
      }
      line("wgmma.commit_group.sync.aligned;");
      if (first == 0) refill();
      line("wgmma.wait_group.sync.aligned 0;");
      if (first + count == plan_.sum_count()) release("leads", "stage");
      for (uint32_t i = 0; i < count; ++i) line("add.f32 ${0}, ${0}, part{1};", first + i, i);
    }
  }

  void multiply(const std::string& sums, uint32_t band, uint32_t column, uint32_t slice,
                bool adds) {
    static constexpr std::array names = {"f16", "bf16", "tf32", "s8", "u8", "e4m3", "e5m2"};
    const uint32_t depth = slice_bytes / plan_.element_bytes;
    auto offset = [&](BulkFactor factor, uint32_t first) {
      return (first * line_bytes +
              slice * (factor.k_is_contiguous ? slice_bytes : depth * line_bytes)) /
             16;
    };
    line("add.u64 a_slice, a_tile, {};", offset(plan_.a, band * plan_.groups_down * 64));
    line("add.u64 b_slice, b_tile, {};", offset(plan_.b, column));
    std::string options = plan_.sums_integers() ? "" : ", 1, 1";
    if (plan_.element_bytes == 2) {
      options += fmt::format(", {:d}, {:d}", !plan_.a.k_is_contiguous, !plan_.b.k_is_contiguous);
    }
    line("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, a_slice, b_slice, {:d}{};",
         plan_.run_width, depth, plan_.sums_integers() ? "s32" : "f32",
         names[static_cast<size_t>(plan_.a.element)], names[static_cast<size_t>(plan_.b.element)],
         sums, adds, options);
  }

  void release(std::string_view predicate, std::string_view stage) {
    line("mad.lo.u32 t, {}, 8, control;", stage);
    line("@{} mbarrier.arrive.shared::cta.b64 _, [t+{}];", predicate, empty_barriers_at);
  }

  void refill() {
    line("setp.lt.and.u32 p, next, steps, is_producer;");
    line("and.pred p, p, !is_first;");
    line("@!p bra.uni refilled;");
    wait("emptied_stage", empty_barriers_at, "last_stage", "last_phase");
    copy_into("last_stage");
    line("refilled:");
  }

  // A later product sets the barriers up again, perhaps elsewhere. Only the warp that takes them
  // down waits for the others.
  void finish() {
    line("wgmma.wait_group.sync.aligned 0;");
    line("setp.eq.u32 p, warp, {};", plan_.warps - 1);
    line("@p bra.uni last_warp;");
    line("barrier.arrive.aligned 1, {};", 32 * plan_.warps);
    line("bra.uni done;");
    line("last_warp:");
    line("barrier.sync.aligned 1, {};", 32 * plan_.warps);
    line("@!leads bra done;");
    for (uint32_t stage = 0; stage < plan_.stages; ++stage) {
      for (const uint32_t barriers : {full_barriers_at, empty_barriers_at}) {
        line("mbarrier.inval.shared::cta.b64 [control+{}];", barriers + 8 * stage);
      }
    }
    line("done:");
  }

  const BulkPlan& plan_;
  std::string text_;
};

}  // namespace

std::string bulk_product_code(const BulkPlan& plan) { return Writer(plan).write(); }

}  // namespace metalloid::cuda
