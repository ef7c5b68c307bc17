//! All the code is in the library, which cargo can start on before ssh-link has finished compiling.

fn main() -> std::process::ExitCode {
    plugin::main()
}
