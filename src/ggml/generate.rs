//! For build scripts: bindings from the host's own ggml headers.

use std::path::PathBuf;

/// A folder that a variable names, or else one within `LLAMA_PREFIX`.
fn folder(variable: &str, within_prefix: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={variable}");
    println!("cargo::rerun-if-env-changed=LLAMA_PREFIX");
    let prefix = || Some(PathBuf::from(std::env::var_os("LLAMA_PREFIX")?).join(within_prefix));
    std::env::var_os(variable)
        .map(PathBuf::from)
        .or_else(prefix)
}

pub fn builder() -> bindgen::Builder {
    bindgen::builder()
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .formatter(bindgen::Formatter::None)
        .generate_comments(false)
        .layout_tests(false)
        .prepend_enum_name(false)
}

pub fn write(bindings: bindgen::Bindings, name: &str) {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    bindings
        .write_to_file(out.join(name))
        .expect("OUT_DIR can be written");
}

/// Writes `ggml.rs` and links ggml's base library. Returns that library's folder, if one was named.
pub fn bind_ggml() -> Option<PathBuf> {
    let include = folder("GGML_INCLUDE_DIR", "include");
    let bindings = builder()
        .header_contents(
            "host.h",
            "#include <ggml-alloc.h>\n#include <ggml-backend.h>\n",
        )
        .clang_args(include.map(|path| format!("-I{}", path.display())))
        .allowlist_item("(ggml|GGML)_.*")
        .generate();
    let help = "cannot read ggml's headers; set LLAMA_PREFIX, or GGML_INCLUDE_DIR and GGML_LIB_DIR";
    write(bindings.expect(help), "ggml.rs");
    let lib = folder("GGML_LIB_DIR", "lib");
    lib.iter()
        .for_each(|path| println!("cargo::rustc-link-search={}", path.display()));
    println!("cargo::rustc-link-lib=dylib=ggml-base");
    lib
}
