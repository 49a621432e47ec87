fn main() {
    // Cargo shows a dependency's install prefix to build scripts alone.
    let prefix = std::env::var("DEP_LLAMA_ROOT").expect("llama-cpp-sys-2 exports its prefix");
    println!("cargo::rustc-env=LLAMA_PREFIX={prefix}");
}
