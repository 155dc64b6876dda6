- id: vgf-adapter-check
  name: Check models against TOSA
  description: Runs `vgf-adapter check` on each changed model, in an environment that pre-commit installs.
  entry: vgf-adapter check
  language: python
  files: (?i)\.(vgf|tosa|spv|pte|bpte|mlir|mlirbc)(\.zst)?$
  require_serial: true

- id: vgf-adapter-check-system
  name: Check models against TOSA
  description: The same, with the vgf-adapter that is on PATH, such as a light install.
  entry: vgf-adapter check
  language: system
  files: (?i)\.(vgf|tosa|spv|pte|bpte|mlir|mlirbc)(\.zst)?$
  require_serial: true
