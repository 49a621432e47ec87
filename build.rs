//! Names the shared library after its major version, and binds ggml for that feature.

#[cfg(feature = "ggml")]
#[path = "src/ggml/generate.rs"]
mod generate;

fn main() {
    #[cfg(feature = "ggml")]
    if let Some(lib) = generate::bind_ggml() {
        // ggml has no search path for its parts, and only the older kind of path is inherited.
        let is_elf = std::env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("macos");
        let tags = if is_elf { "--disable-new-dtags," } else { "" };
        println!(
            "cargo::rustc-link-arg-tests=-Wl,{tags}-rpath,{}",
            lib.display()
        );
    }
    println!("cargo::rerun-if-changed=build.rs");
    let major = env!("CARGO_PKG_VERSION_MAJOR");
    // Not `rustc-cdylib-link-arg`, which would also rename the libraries of crates that use ours.
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "freebsd") => {
            // Threads keep memory of the library's, which its code frees when they end.
            println!("cargo::rustc-link-arg=-Wl,-z,nodelete,-soname,liblogitkit.so.{major}");
        }
        Ok("macos") => {
            println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/liblogitkit.{major}.dylib");
        }
        _ => {}
    }
}
