import { HTCondorCluster, LSFCluster, PBSCluster, SGECluster, SLURMCluster } from "batchpool";
import { expect, test } from "vitest";

const directivesOf = (cluster, options) =>
  cluster.masterScript({ script: "/a.js", ...options }).match(/(?<=^#(\$|[A-Z]{3,}) ).*/gm);

/** The directives that the master job gets because the cluster has these options. */
function inherited(Cluster, { variant, ...options }) {
  const base = { logDirectory: "/logs", ...(variant && { variant }) };
  const plain = directivesOf(new Cluster(base));
  const actual = directivesOf(new Cluster({ ...base, ...options }));
  expect(actual).toEqual(expect.arrayContaining(plain));
  return actual.filter((directive) => !plain.includes(directive));
}

test.each([
  ["Slurm", SLURMCluster, {}, ["--gres=gpu:4", "--mem=200G", "--exclusive", "--mail-type=END"], ["--mail-type=END"]],
  ["Grid Engine", SGECluster, {}, ["-pe mpi 32", "-l gpu=4", "-l h_vmem=200G", "-l excl", "-m abe"], ["-m abe"]],
  [
    "PBS",
    PBSCluster,
    {},
    ["-l ngpus=4", "-l mem=200gb", "-l place=excl", "-l filesystems=home"],
    ["-l filesystems=home"],
  ],
  ["Torque", PBSCluster, { variant: "torque" }, ["-l nodes=4:ppn=8", "-l pmem=8gb", "-n", "-m abe"], ["-m abe"]],
  ["Moab", PBSCluster, { variant: "moab" }, ["-l procs=64", "-l gpus=2", "-l partition=a"], ["-l partition=a"]],
  ["LSF", LSFCluster, {}, ["-n 64", "-M 200GB", '-gpu "num=4"', "-x", '-R "rusage[mem=9]"', "-N"], ["-N"]],
  [
    "HTCondor",
    HTCondorCluster,
    { disk: "1TB" },
    ["request_cpus = 64", "RequestGPUs = 4", "rank = mips"],
    ["rank = mips"],
  ],
])("on %s, a master job does not inherit the workers' size", (_, Cluster, options, jobExtraDirectives, expected) => {
  expect(inherited(Cluster, { ...options, jobExtraDirectives })).toEqual(expected);
});

test.each([
  [SGECluster, "#$ -l h_vmem=200G,arch=lx-amd64 -pe mpi 32 -M 'a b'", ["-l arch=lx-amd64", "-M 'a b'"]],
  [PBSCluster, "-lngpus=4,filesystems=home", ["-l filesystems=home"]],
  [LSFCluster, '-R "avx2 rusage[mem=9] order[ut]"', ["-R avx2", '-R "order[ut]"']],
])("a master job inherits the rest of a directive that also gives a size (%#)", (Cluster, directive, expected) => {
  expect(inherited(Cluster, { jobExtraDirectives: [directive] })).toEqual(expected);
});

test.each([
  [SGECluster, "h_rss=4G,vf=4G,arch=lx-amd64", ["-l arch=lx-amd64"]],
  [PBSCluster, "select=1:ncpus=64,filesystems=home", ["-l filesystems=home"]],
  [LSFCluster, "select[avx2 && !old] rusage[mem=9]", ['-R "select[avx2 && !old]"']],
])("a master job inherits the parts of resourceSpec that give no size (%#)", (Cluster, resourceSpec, expected) => {
  expect(inherited(Cluster, { resourceSpec })).toEqual(expected);
});

test("a master job takes a system's own options whole, and refuses another system's", () => {
  const options = { gpus: 1, resourceSpec: "gpu=1,h_vmem=8G", parallelEnvironment: "omp" };
  expect(directivesOf(new SGECluster({ resourceSpec: "gpu=4" }), options)).toEqual(
    expect.arrayContaining(["-pe omp 2", "-l gpu=1", "-l h_vmem=8G"]),
  );
  expect(directivesOf(new HTCondorCluster(), { disk: "2GB" })).toContain("request_disk = 2GB");
  expect(() => directivesOf(new SLURMCluster(), { disk: "2GB" })).toThrow(/`disk`.*Slurm cannot honour this/);
});

test.each([
  [SLURMCluster, "--mem", { memory: "4GB" }, /^--mem=4G/],
  [SLURMCluster, "--time", { walltime: "2h" }, /^--time=/],
  [PBSCluster, "-l select", { cores: 2 }, /ncpus=2/],
  [SGECluster, "-pe", { cores: 3 }, /^-pe smp 3/],
  [LSFCluster, "-M", { memory: "4GB" }, /^-M /],
  [HTCondorCluster, "request_memory", { memory: "4GB" }, /^request_memory/],
])("a cluster's skip holds for a master job only if that is not given the setting (%#)", (Cluster, skip, own, line) => {
  const cluster = new Cluster({ jobDirectivesSkip: [skip] });
  expect(directivesOf(cluster, own)).toContainEqual(expect.stringMatching(line));
  expect(directivesOf(cluster)).not.toContainEqual(expect.stringMatching(line));
  expect(directivesOf(cluster, { ...own, jobDirectivesSkip: [skip] })).not.toContainEqual(expect.stringMatching(line));
});
