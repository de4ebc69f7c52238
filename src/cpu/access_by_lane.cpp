#include "cpu/access_by_lane.hpp"

#include "cpu/lane_helpers.hpp"
#include "cpu/wave_function.hpp"
#include "passes/primitive_calls.hpp"
#include "passes/unsupported.hpp"

namespace metalloid::cpu {

using namespace llvm;
using passes::Access;

namespace {

Operation operation_of(const WideAccess& access) {
  if (access.kind == Access::Kind::load) return Operation::load;
  if (access.kind == Access::Kind::store) return Operation::store;
  if (access.kind == Access::Kind::compare_exchange) return Operation::compare_exchange;
  switch (access.operation) {
    case AtomicRMWInst::Xchg:
      return Operation::exchange;
    case AtomicRMWInst::Add:
      return Operation::add;
    case AtomicRMWInst::Sub:
      return Operation::subtract;
    case AtomicRMWInst::And:
      return Operation::bit_and;
    case AtomicRMWInst::Or:
      return Operation::bit_or;
    case AtomicRMWInst::Xor:
      return Operation::bit_xor;
    case AtomicRMWInst::Min:
      return Operation::min;
    case AtomicRMWInst::Max:
      return Operation::max;
    case AtomicRMWInst::UMin:
      return Operation::unsigned_min;
    case AtomicRMWInst::UMax:
      return Operation::unsigned_max;
    case AtomicRMWInst::FAdd:
    case AtomicRMWInst::FSub:
      if (!access.type->isFloatTy()) break;
      return access.operation == AtomicRMWInst::FAdd ? Operation::float_add
                                                     : Operation::float_subtract;
    default:
      break;
  }
  throw passes::unsupported(*access.call,
                            "the atomic operation '" +
                                AtomicRMWInst::getOperationName(access.operation).str() +
                                "' is not supported on this type");
}

// A function that saves every register and then makes the call.
Function* wrap_preserving_registers(Function& callee) {
  Function* wrapper = Function::Create(callee.getFunctionType(), Function::InternalLinkage,
                                       callee.getName() + "_rarely", callee.getParent());
  wrapper->setCallingConv(CallingConv::PreserveAll);
  for (auto kind : {Attribute::NoInline, Attribute::Cold, Attribute::NoUnwind}) {
    wrapper->addFnAttr(kind);
  }
  IRBuilder<> builder(BasicBlock::Create(callee.getContext(), "", wrapper));
  builder.CreateCall(&callee, SmallVector<Value*>(make_pointer_range(wrapper->args())));
  builder.CreateRetVoid();
  return wrapper;
}

}  // namespace

AccessByLane::AccessByLane(LaneValues& values, const passes::PreparedKernel& kernel,
                           std::vector<AccessSite>& sites)
    : values_(values), kernel_(kernel), sites_(sites) {}

RowSteps AccessByLane::pass_rows(Value* value, size_t into) {
  const passes::Shape& shape = values_.shape(value);
  const unsigned bits = value->getType()->getIntegerBitWidth();
  RowSteps result;
  result.row_lanes = values_.width() / shape.rows;
  for (unsigned row = 0; row < shape.rows; ++row) {
    values_.store_to_exchange(values_.at_lane(value, row * result.row_lanes),
                              into + row * bits / 8);
  }
  for (unsigned lane = 0; lane < values_.width(); ++lane) {
    result.steps[lane] = SignExtend64(shape.step(lane, values_.width()), bits);
  }
  return result;
}

// Passing rows keeps the vector arithmetic on 64-bit offsets out of the kernel.
void AccessByLane::pass_offsets(const WideAccess& access, AccessSite& site) {
  const passes::Shape& shape = values_.shape(access.offset);
  if (shape.is_varying() || shape.wraps.size() > max_wraps) {
    values_.store_to_exchange(values_.vector(access.offset), offsetof(LaneExchange, offsets));
    return;
  }
  site.offset = pass_rows(access.offset, offsetof(LaneExchange, offsets));
  for (auto [index, wrap] : enumerate(shape.wraps)) {
    const size_t into = offsetof(LaneExchange, wrap_sources) + index * max_rows * sizeof(uint32_t);
    site.wraps.push_back({pass_rows(wrap.extension->getOperand(0), into),
                          isa<SExtInst>(wrap.extension), wrap.scale});
  }
  // With one rising index, a wrap between two lanes shows in the last of them too.
  auto rises = [&](const AccessSite::Wrap& wrap) {
    return wrap.source.row_lanes == site.lanes &&
           is_sorted(ArrayRef(wrap.source.steps).take_front(site.lanes));
  };
  site.is_run = shape.rows == 1 && access.elements == 1 && access.is_simple() &&
                !site.object_varies && site.wraps.size() <= 1 && all_of(site.wraps, rises) &&
                all_of(seq(site.lanes), [&](unsigned lane) {
                  return site.offset.steps[lane] == int64_t{lane} * site.element_bytes;
                });
}

Elements AccessByLane::emit(const WideAccess& access, Value* mask, bool is_rare) {
  IRBuilder<>& builder = values_.builder();
  AccessSite site;
  site.operation = operation_of(access);
  site.lanes = values_.width();
  site.element_bytes = access.element_bytes();
  site.elements = access.elements;
  site.is_atomic = access.is_atomic();
  site.is_local = access.is_local;
  site.object_varies =
      !values_.shape(access.base).is_uniform() || !values_.shape(access.size).is_uniform();
  if (access.writes()) site.position = passes::source_position(*access.call);
  if (access.writes() && access.object >= 0) {
    const passes::MemoryObject& object = kernel_.objects[access.object];
    site.object = object.name;
    site.is_interleaved = object.space == address_space::thread && !site.object_varies;
  }
  pass_offsets(access, site);

  Value* base = ConstantPointerNull::get(builder.getPtrTy());
  Value* size = builder.getInt64(0);
  if (site.object_varies) {
    values_.store_to_exchange(values_.vector(access.base), offsetof(LaneExchange, bases));
    values_.store_to_exchange(values_.vector(access.size), offsetof(LaneExchange, sizes));
  } else {
    base = builder.CreateAddrSpaceCast(values_.uniform(access.base), builder.getPtrTy());
    size = values_.uniform(access.size);
  }
  auto data_of = [&](size_t element) {
    return offsetof(LaneExchange, data) + element * site.lanes * access.element_bytes();
  };
  for (auto [element, value] : enumerate(access.stored)) {
    values_.store_to_exchange(values_.vector(value), data_of(element));
  }
  if (access.expected) {
    values_.store_to_exchange(values_.vector(access.expected), offsetof(LaneExchange, expected));
  }

  Value* launch = wave_argument(builder, launch_parameter);
  CallInst* call = values_.call_helper(helper::access, {launch, builder.getInt32(sites_.size()),
                                                        mask, values_.exchange(), base, size});
  if (is_rare) {
    if (!rare_helper_) rare_helper_ = wrap_preserving_registers(*call->getCalledFunction());
    call->setCalledFunction(rare_helper_);
    call->setCallingConv(rare_helper_->getCallingConv());
  }

  Elements result;
  for (unsigned element = 0; access.reads() && element < access.elements; ++element) {
    result.push_back(
        values_.load_from_exchange(values_.vector_type(access.element), data_of(element)));
  }
  sites_.push_back(std::move(site));
  return result;
}

}  // namespace metalloid::cpu
