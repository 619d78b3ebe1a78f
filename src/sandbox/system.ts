/** What every sandbox shows of the machine, read-only, so that its programs run. */
import { type Dirent, existsSync, lstatSync, readdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { isInside } from "../policy/paths.ts";

const LINUX = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/nix/store"];
const MACOS = [
  ...["/usr", "/bin", "/sbin", "/etc", "/nix/store", "/Applications/Xcode.app", "/var/select", "/var/db/timezone"],
  ...["/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/var/db/dyld"],
  ...["/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java"],
  ...["/opt/homebrew/Cellar", "/opt/homebrew/opt", "/opt/homebrew/etc"],
];
/** What a program in `PREFIX/bin` needs of `PREFIX`. The rest may hold secrets, as `~/.cargo` does. */
const INSTALLED = ["bin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg"];
const CERTIFICATES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const OTHERS_READ = 0o004;
const ANYONE_RUNS = 0o111;

export function systemPaths(): string[] {
  const certificates = CERTIFICATES.flatMap((name) => process.env[name] ?? []).filter(isAbsolute);
  return [...(process.platform === "darwin" ? MACOS : LINUX), ...certificates].filter(existsSync);
}

/** What not everyone may read in `/etc`, which a gateway that runs as root or in a privileged group could. */
export function systemSecrets(folder = "/etc"): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    const stats = entry.isSymbolicLink() ? undefined : lstatSync(path, { throwIfNoEntry: false });
    if (stats && !(stats.mode & OTHERS_READ)) return [path];
    return stats?.isDirectory() ? systemSecrets(path) : [];
  });
}

/** The folders of a PATH and the gateway's own Node, with what their programs need and the programs that they link to. */
export function programPaths(searchPath: string, isTrusted: (path: string) => boolean): string[] {
  const system = systemPaths();
  const isExtra = (path: string): boolean => !system.some((folder) => isInside(path, folder));
  const folders = searchPath.split(delimiter).filter((path) => isAbsolute(path) && isTrusted(path));
  const links = folders.flatMap((folder) =>
    entriesOf(folder).flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : [])),
  );
  const linked = links.filter((link) => isExtra(programAt(link) ?? "/usr") && isTrusted(link));
  const programs = [process.execPath, ...linked.flatMap((link) => programAt(link) ?? [])];
  const installed = [...new Set([...folders, ...programs.map(dirname)])].flatMap(installationOf);
  const paths = new Set([...folders, ...linked, ...programs, ...installed]);
  return [...paths].filter((path) => existsSync(path) && isTrusted(path));
}

function installationOf(folder: string): string[] {
  if (basename(folder) !== "bin") return [];
  const prefix = dirname(folder);
  // There, `share` is where applications keep their data.
  const isPersonal = [homedir(), join(homedir(), ".local")].includes(prefix);
  return (isPersonal ? ["bin", "lib"] : INSTALLED).map((name) => join(prefix, name));
}

function programAt(link: string): string | undefined {
  try {
    const stats = statSync(link);
    return stats.isFile() && stats.mode & ANYONE_RUNS ? realpathSync.native(link) : undefined;
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
