# On a tag such as v0.1.0: pushes the CPU image, the CUDA image and the chart to the registry of the
# repository that runs it.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  image:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        include:
          - {target: cpu, suffix: ""}
          - {target: cuda, suffix: -cuda}
    env:
      TOKEN: ${{ github.token }}
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the version
        run: |
          grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" charts/parapet/Chart.yaml
      - name: Make room for the CUDA toolkit
        if: matrix.target == 'cuda'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build and push
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}$SUFFIX"
          docker build --target "$TARGET" --tag "$image" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  chart:
    needs: image
    runs-on: ubuntu-latest
    env:
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v7
      - uses: azure/setup-helm@v5
      - name: Package and push
        run: |
          sed -i "s|^  repository: .*|  repository: ghcr.io/${GITHUB_REPOSITORY,,}|" charts/parapet/values.yaml
          helm package charts/parapet --version "${GITHUB_REF_NAME#v}"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push parapet-*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
