//! Names the shared library after its major version.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let major = env!("CARGO_PKG_VERSION_MAJOR");
    // Not `rustc-cdylib-link-arg`, which would also rename the libraries of crates that use ours.
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("linux" | "freebsd") => {
            println!("cargo::rustc-link-arg=-Wl,-soname,liblogitkit.so.{major}");
        }
        Ok("macos") => {
            println!("cargo::rustc-link-arg=-Wl,-install_name,@rpath/liblogitkit.{major}.dylib");
        }
        _ => {}
    }
}
