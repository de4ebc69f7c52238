#include "cpu/code_file.hpp"

#include <fmt/format.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/BLAKE3.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <system_error>

#include "cache/profiler_files.hpp"

namespace metalloid::cpu {

using namespace llvm;
using namespace llvm::ELF;
using object::ELFRelocationRef;
using object::ELFSymbolRef;
using object::ObjectFile;
using object::SectionRef;
using object::SymbolRef;

namespace {

constexpr uint16_t text_section = 1;

// Where the file has a symbol of the object's code.
using AddressOf = function_ref<uint64_t(const SymbolRef&)>;

// perf keeps a copy of each file that has one.
struct BuildId {
  Elf64_Nhdr header{sizeof owner, sizeof hash, NT_GNU_BUILD_ID};
  std::array<char, 4> owner{"GNU"};
  std::array<uint8_t, 20> hash{};
};

struct Front {
  Elf64_Ehdr header{};
  std::array<Elf64_Phdr, 2> segments{};
  BuildId build_id;
};

template <class Plain>
StringRef bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// An address in it is an offset in the file, so the same file serves wherever the code lies.
class ElfFile {
 public:
  // Room for the headers, and then the pages of code.
  ElfFile(StringRef pages, uint64_t page_bytes) : bytes_(page_bytes, '\0') {
    bytes_ += pages;
    segment_ = {PT_LOAD,    PF_R | PF_X,  page_bytes,   page_bytes,
                page_bytes, pages.size(), pages.size(), page_bytes};
    describe(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, page_bytes, pages.size());
    describe(".note.gnu.build-id", SHT_NOTE, SHF_ALLOC, offsetof(Front, build_id), sizeof(BuildId));
  }

  Elf64_Shdr& add_section(StringRef name, uint32_t type, StringRef contents) {
    const uint64_t offset = append(contents);
    return describe(name, type, 0, offset, contents.size());
  }

  void add_function(StringRef name, uint64_t address, uint64_t size) {
    Elf64_Sym symbol{add_name(name), 0, STV_DEFAULT, text_section, address, size};
    symbol.setBindingAndType(STB_GLOBAL, STT_FUNC);
    symbols_ += bytes_of(symbol);
  }

  std::string finish(const Elf64_Ehdr& model) {
    Elf64_Shdr& symbols = add_section(".symtab", SHT_SYMTAB, symbols_);
    symbols.sh_link = sections_.size();
    symbols.sh_info = 1;
    symbols.sh_entsize = sizeof(Elf64_Sym);
    Elf64_Shdr& names = describe(".strtab", SHT_STRTAB, 0, 0, 0);
    names.sh_offset = append(names_);
    names.sh_size = names_.size();

    constexpr uint64_t note = offsetof(Front, build_id);
    Front front{model,
                {segment_, {PT_NOTE, PF_R, note, note, note, sizeof(BuildId), sizeof(BuildId), 4}},
                {}};
    front.header.e_type = ET_DYN;
    front.header.e_phoff = offsetof(Front, segments);
    front.header.e_phentsize = sizeof(Elf64_Phdr);
    front.header.e_phnum = front.segments.size();
    front.header.e_shoff = append(
        {reinterpret_cast<const char*>(sections_.data()), sections_.size() * sizeof(Elf64_Shdr)});
    front.header.e_shnum = sections_.size();
    front.header.e_shstrndx = sections_.size() - 1;
    front.build_id.hash = BLAKE3::hash<20>(arrayRefFromStringRef(bytes_));
    std::memcpy(bytes_.data(), &front, note + sizeof(BuildId));
    return std::move(bytes_);
  }

 private:
  uint64_t append(StringRef contents) {
    bytes_.resize(alignTo(bytes_.size(), 8));
    bytes_ += contents;
    return bytes_.size() - contents.size();
  }

  uint32_t add_name(StringRef name) {
    const size_t offset = names_.size();
    names_.append(name).push_back('\0');
    return offset;
  }

  Elf64_Shdr& describe(StringRef name, uint32_t type, uint64_t flags, uint64_t offset,
                       uint64_t size) {
    return sections_.emplace_back(Elf64_Shdr{add_name(name), type, flags, flags ? offset : 0,
                                             offset, size, 0, 0, type == SHT_NOTE ? 4U : 1U, 0});
  }

  std::string bytes_;
  Elf64_Phdr segment_{};
  std::vector<Elf64_Shdr> sections_{Elf64_Shdr{}};
  std::string symbols_ = std::string(sizeof(Elf64_Sym), '\0');
  std::string names_ = std::string(1, '\0');
};

// DWARF refers to code by addresses of 8 bytes, and to its own sections by offsets of 4.
void add_dwarf(ElfFile& file, const ObjectFile& object, AddressOf address_of) {
  std::map<SectionRef, std::string> contents;
  for (const SectionRef& section : object.sections()) {
    if (section.isDebugSection()) contents[section] = cantFail(section.getContents());
  }
  for (const SectionRef& section : object.sections()) {
    const auto target = cantFail(section.getRelocatedSection());
    if (target == object.section_end() || !contents.contains(*target)) continue;
    for (const ELFRelocationRef relocation : section.relocations()) {
      const auto symbol = relocation.getSymbol();
      const bool is_code = cantFail(symbol->getSection())->isText();
      const uint64_t value = (is_code ? address_of(*symbol) : cantFail(symbol->getValue())) +
                             cantFail(relocation.getAddend());
      const size_t size = is_code ? 8 : 4;
      contents[*target].replace(relocation.getOffset(), size, bytes_of(value).take_front(size));
    }
  }
  // The map's order depends on where the object lies, and equal code must give equal files.
  for (const SectionRef& section : object.sections()) {
    if (!contents.contains(section)) continue;
    file.add_section(cantFail(section.getName()), SHT_PROGBITS, contents[section]);
  }
}

// perf prints names as they are, to a terminal.
std::string without_controls(const std::string& name) {
  const std::string quoted = fmt::format("{:?}", name);
  return quoted.substr(1, quoted.size() - 2);
}

void add_functions(ElfFile& file, const ObjectFile& object, AddressOf address_of,
                   StringRef entry_symbol, const std::string& kernel_name) {
  const std::string kernel = without_controls(kernel_name);
  for (const ELFSymbolRef symbol : object.symbols()) {
    if (symbol.getELFType() != STT_FUNC || symbol.getSize() == 0) continue;
    const StringRef name = cantFail(symbol.getName());
    file.add_function(name == entry_symbol ? kernel : kernel + "." + name.str(), address_of(symbol),
                      symbol.getSize());
  }
}

}  // namespace

void map_from_file(const ObjectFile& object, const LoadedObjectInfo& loaded,
                   const std::string& entry_symbol, const std::string& kernel_name) {
  const uint64_t page_bytes = sysconf(_SC_PAGESIZE);
  uint64_t first = UINT64_MAX;
  uint64_t end = 0;
  for (const SectionRef& section : object.sections()) {
    const uint64_t address = loaded.getSectionLoadAddress(section);
    if (!section.isText() || address == 0) continue;
    first = std::min(first, alignDown(address, page_bytes));
    end = std::max(end, alignTo(address + section.getSize(), page_bytes));
  }
  char* start = reinterpret_cast<char*>(first);
  const StringRef pages(start, end - first);
  const auto address_of = [&](const SymbolRef& symbol) {
    const SectionRef section = *cantFail(symbol.getSection());
    return loaded.getSectionLoadAddress(section) + cantFail(symbol.getValue()) - first + page_bytes;
  };

  ElfFile elf(pages, page_bytes);
  add_dwarf(elf, object, address_of);
  add_functions(elf, object, address_of, entry_symbol, kernel_name);
  Elf64_Ehdr model{};
  std::memcpy(&model, object.getData().data(), sizeof model);
  const cache::Descriptor file = cache::save_code(kernel_name, elf.finish(model));

  // A file system that forbids execution refuses before anything is unmapped.
  if (file && mmap(start, pages.size(), PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file.get(),
                   static_cast<off_t>(page_bytes)) == MAP_FAILED) {
    const std::string reason = std::generic_category().message(errno);
    cache::warn_of_lost_line_info(
        fmt::format("cannot run code from {:?}: {}", cache::profiler_folder(), reason));
  }
}

}  // namespace metalloid::cpu
