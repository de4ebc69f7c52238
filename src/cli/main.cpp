// The `metalloid` command.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <new>

#include "cli/cache.hpp"
#include "cli/commands.hpp"
#include "cli/compiler_flags.hpp"
#include "cli/output.hpp"
#include "cli/words.hpp"

namespace metalloid::cli {
namespace {

struct Command {
  const char* name;
  const char* description;
};

constexpr std::array python_commands{
    Command{"bench", "Time kernels, after checking their results"},
    Command{"probe", "Find out how a device multiplies matrices"},
    Command{"profile", "Run a program, and report on the kernels that it ran"},
    Command{"top", "Watch the machine and the kernels that are running"},
};

// Takes one value each time it is given, so that positional arguments may follow.
void add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values,
                    const char* form, const char* description) {
  command.add_option(name, values, description)->allow_extra_args(false)->type_name(form);
}

void add_constants(CLI::App& command, std::vector<std::string>& constants) {
  add_repeatable(command, "--constant", constants, "NAME=VALUE",
                 "A function constant, by name or index");
}

void add_launch_options(CLI::App& command, RunOptions& options) {
  command.add_option("file", options.file, "A .metal file or a stored library")->required();
  command.add_option("kernel", options.kernel, "The kernel's name")->required();
  command.add_option("arguments", options.arguments,
                     "[NAME=]VALUE, where VALUE is 2.5, 1,2,3, zeros:N, FILE.npy or FILE.bin");
  auto* grid = command.add_option("--grid", options.grid, "Threads in all")->type_name("X[,Y,Z]");
  command.add_option("--threadgroups", options.threadgroups, "Threadgroups, in place of --grid")
      ->type_name("X[,Y,Z]")
      ->excludes(grid);
  command.add_option("--threadgroup", options.threadgroup, "Threads in a threadgroup")
      ->type_name("X[,Y,Z]");
  add_repeatable(command, "--threadgroup-memory", options.threadgroup_memory, "BYTES[,...]",
                 "The length of each threadgroup parameter");
  add_constants(command, options.constants);
  add_repeatable(command, "--save", options.saves, "NAME=FILE",
                 "Save an argument after the run, as .npy (or raw, as .bin)");
  command.add_option("--device", options.device, "cpu, cuda or cuda:N");
  command.add_flag("--json", options.json, "Report in JSON");
}

CLI::App* add_check(CLI::App& app, RunOptions& options) {
  CLI::App& command =
      *app.add_subcommand("check", "Run one kernel on the CPU, and report its faults");
  add_launch_options(command, options);
  add_repeatable(command, "--fresh", options.fresh, "NAME",
                 "An output that starts undefined, and that the kernel must fill");
  add_repeatable(command, "--ignore", options.ignore, "KIND[@FILE[:LINE]]",
                 "Leave these findings out");
  command.add_option("--sarif", options.sarif, "Also write the findings as SARIF")
      ->type_name("FILE");
  command.add_flag("--accesses", options.accesses,
                   "Count each line's reads and writes, and warn of strided ones");
  command.add_flag("--strict", options.strict, "Fail on warnings too");
  command.footer(std::string(compiler_flags_help) +
                 "\n\nExample:\n  metalloid check k.metal scale x=x.npy y=zeros:1000 by=2.5 "
                 "--grid 1000 --fresh y");
  return &command;
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run one kernel, and print or save its results");
  add_launch_options(command, options);
  command.footer(std::string(compiler_flags_help) +
                 "\n\nExample:\n  metalloid run k.metal scale x=x.npy y=zeros:1000 by=2.5 "
                 "--grid 1000 --save y=y.npy");
  return &command;
}

CLI::App* add_compile(CLI::App& app, CompileOptions& options) {
  CLI::App& command = *app.add_subcommand("compile", "Compile files, and check every kernel");
  command.add_option("files", options.files, ".metal files or stored libraries")->required();
  command.add_option("-o,--output", options.output, "Store all the kernels as one library")
      ->type_name("FILE");
  command
      .add_option("--dependency-file", options.dependency_file,
                  "With -o, write a Make rule that lists the sources (also -MF)")
      ->type_name("FILE");
  command.add_option("--emit", options.emit, "Print this for each kernel")
      ->check(CLI::IsMember({"reflection", "ir", "assembly", "ptx"}));
  command.add_option("--gpu-architecture", options.architecture, "For PTX (default: sm_90)");
  add_repeatable(command, "--kernel", options.kernels, "NAME", "Check only this kernel");
  add_constants(command, options.constants);
  command.add_option("-j,--jobs", options.jobs, "Files at a time (default: one for each core)");
  command.add_flag("--json", options.json, "Report in JSON");
  command.footer(compiler_flags_help);
  return &command;
}

CLI::App* add_cache(CLI::App& app, std::string& action, bool& json) {
  CLI::App& command = *app.add_subcommand("cache", "Show or clear the cache of compiled kernels");
  command.add_option("action", action, "What to do (default: show)")
      ->check(CLI::IsMember({"show", "clear"}));
  command.add_flag("--json", json, "Report in JSON");
  return &command;
}

// An empty value is most likely an unset variable of the shell's, and would read as no value.
void take_values_as_written(CLI::App& command, std::vector<std::string>& words) {
  std::ranges::transform(words, words.begin(), shield);
  for (CLI::Option* option : command.get_options()) {
    if (option->get_expected_max() == 0) continue;  // a flag
    option->transform(unshield)->check(
        [](const std::string& value) { return value.empty() ? "the value is empty" : ""; });
  }
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Runs Metal compute kernels on CPUs and NVIDIA GPUs.", "metalloid");
  app.set_version_flag("--version", std::string("metalloid ") + mld_version());
  app.require_subcommand(1);
  RunOptions run_options;
  CompileOptions compile_options;
  bool json = false;
  const CLI::App* run = add_run(app, run_options);
  const CLI::App* check = add_check(app, run_options);
  const CLI::App* compile = add_compile(app, compile_options);
  app.add_subcommand("devices", "List the devices")->add_flag("--json", json, "Report in JSON");
  std::string cache_action;
  const CLI::App* cache = add_cache(app, cache_action, json);
  for (const auto& [name, description] : python_commands) app.add_subcommand(name, description);

  if (words.empty()) {
    print_error(app.help());
    return exit_usage;
  }
  const std::string command = words.front();
  if (!command.starts_with('-') &&
      app.get_subcommands([&](CLI::App* each) { return each->check_name(command); }).empty()) {
    throw UsageError("there is no command '" + command + "'");
  }
  if (std::ranges::count(python_commands, command, &Command::name) != 0) {
    throw UsageError("'" + command + "' comes with the Python package. Install that, and run " +
                     "'python -m metalloid " + command + "'");
  }
  MLD::CompileOptions flags;
  if (run->check_name(command) || check->check_name(command) || compile->check_name(command)) {
    flags = take_compiler_flags(words);
    take_values_as_written(*app.get_subcommand(command), words);
  }

  try {
    std::reverse(words.begin(), words.end());  // as CLI11 wants them
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  check_compiler_flags(flags);
  run_options.check = check->parsed();
  if (run->parsed() || check->parsed()) return run_kernel(run_options, flags);
  if (compile->parsed()) return compile_files(compile_options, flags);
  if (cache->parsed()) return cache_action == "clear" ? clear_cache(json) : show_cache(json);
  return list_devices(json);
}

int run_and_report(const std::vector<std::string>& words) {
  const bool json = std::find(words.begin(), words.end(), "--json") != words.end();
  try {
    const int status = dispatch(words);
    finish_output();
    return status;
  } catch (const UsageError& error) {
    report({"usage", error.what()}, json);
    print_error("Run 'metalloid --help' or 'metalloid COMMAND --help' to see the options.\n");
    return exit_usage;
  } catch (const std::exception& error) {
    report(Failure::from(error), json);
    return exit_fault;
  }
}

}  // namespace
}  // namespace metalloid::cli

int main(int count, char** words) {
  return metalloid::cli::run_and_report({words + 1, words + count});
}
