name: vgf-adapter
description: Check VGF, TOSA and ExecuTorch models, export a page for each, and compare them with a baseline.

inputs:
  models:
    description: A folder, a file or a pattern.
    required: true
  target:
    description: A target such as TOSA-1.0+INT, or a target file. By default, every profile and extension is allowed.
    default: ""
  strict:
    description: If true, a model fails unless all of it could be checked.
    default: "false"
  baseline:
    description: The same models as they were, given as `models` is. By default, nothing is compared.
    default: ""
  fail-on-change:
    description: If true, the step fails unless every model is the same as in the baseline.
    default: "false"
  output:
    description: The folder for the pages and the reports.
    default: model-reports
  python-version:
    description: The Python to install with. Later steps keep the Python that they had.
    default: "3.12"

outputs:
  changed:
    description: With a baseline, false if every model is the same as there, and otherwise true.
    value: ${{ steps.report.outputs.changed }}
  program:
    description: The path of the vgf-adapter command, for later steps.
    value: ${{ steps.install.outputs.program }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    # The steps start in the checkout, whose files may be a pull request's. With -I, and with no PYTHONPATH for pip to
    # hand on, no Python imports from there.
    - id: install
      name: Install vgf-adapter
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        PYTHONPATH: ""
      run: |
        # Some Pythons find libpython only by the path that setup-python would have put in the environment.
        libraries="$(dirname "$(dirname "$PYTHON")")/lib"
        export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/vgf-adapter"
        scripts="$RUNNER_TEMP/vgf-adapter/bin"
        [ -d "$scripts" ] || scripts="$RUNNER_TEMP/vgf-adapter/Scripts"
        "$scripts/python" -I "$GITHUB_ACTION_PATH/bin/install_light.py"
        program="$scripts/vgf-adapter"
        if [ "$RUNNER_OS" = Linux ]; then
            program="$RUNNER_TEMP/vgf-adapter/vgf-adapter"
            printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$LD_LIBRARY_PATH" "$scripts/vgf-adapter" > "$program"
            chmod +x "$program"
        fi
        printf '%s\n' "scripts=$scripts" "libraries=$libraries" "program=$program" >> "$GITHUB_OUTPUT"
    - id: report
      name: Check, export and compare
      shell: bash
      # Inputs pass through the environment, so that no shell reads them as code.
      env:
        SCRIPTS: ${{ steps.install.outputs.scripts }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON_CHANGE: ${{ inputs.fail-on-change }}
        INPUT_OUTPUT: ${{ inputs.output }}
      run: |
        export LD_LIBRARY_PATH="$LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$SCRIPTS/python" -I "$GITHUB_ACTION_PATH/bin/github_action.py"
