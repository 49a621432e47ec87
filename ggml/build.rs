//! Binds the host's ggml and the core's C ABI, and names the library after its major version.

#[path = "../src/ggml/generate.rs"]
mod generate;

fn main() {
    generate::bind_ggml();
    let core = generate::builder()
        .header("../include/logitkit.h")
        .allowlist_item("(lgk|LGK)_.*");
    generate::write(
        core.generate().expect("logitkit.h can be read"),
        "logitkit.rs",
    );

    let major = env!("CARGO_PKG_VERSION_MAJOR");
    // The core's symbols come from the host, which may have linked it statically.
    let arguments = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => {
            format!("-undefined,dynamic_lookup,-install_name,@rpath/liblogitkit_ggml.{major}.dylib")
        }
        _ => format!("-soname,liblogitkit_ggml.so.{major}"),
    };
    println!("cargo::rustc-link-arg=-Wl,{arguments}");
}
