/** What `@name` stands for in an allowlist: each service's own hosts, and those that it sends downloads to. */
export const presets = new Map<string, string[]>(
  Object.entries({
    pypi: ['pypi.org', '*.pythonhosted.org'],
    conda: ['*.anaconda.org', '*.anaconda.com'],
    cran: ['*.r-project.org', 'cran.rstudio.com', 'packagemanager.posit.co', 'p3m.dev', 'rspm-sync.rstudio.com'],
    bioconductor: [
      'bioconductor.org',
      '*.bioconductor.org',
      'mghp.osn.xsede.org',
      'bioconductorhubs.blob.core.windows.net',
    ],
    npm: ['*.npmjs.org'],
    huggingface: ['huggingface.co', '*.huggingface.co', 'hf.co', '*.hf.co'],
    github: ['github.com', '*.github.com', '*.githubusercontent.com'],
    ncbi: ['ncbi.nlm.nih.gov', '*.ncbi.nlm.nih.gov', 'sra-pub-run-odp.s3.amazonaws.com'],
    ebi: ['ebi.ac.uk', '*.ebi.ac.uk'],
    ensembl: ['ensembl.org', '*.ensembl.org', '*.ensemblgenomes.org', 'ftp.ebi.ac.uk', 'ftp.ensemblgenomes.ebi.ac.uk'],
    uniprot: ['uniprot.org', '*.uniprot.org'],
  }),
);
