/** A PDF with a line of text on each page. A page with none stands for a scan. With a `filter`, each is a whole stream. */
export function pdfOf(
  pages: string[],
  { isLocked = false, filter = "", face = "/Subtype /Type1 /BaseFont /Helvetica" } = {},
) {
  const font = `<< /Font << /F << /Type /Font ${face} >> >> >>`;
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, page) => `${3 + 2 * page} 0 R`).join(" ")}] >>`,
    ...pages.flatMap((text, page) => {
      const content = filter ? text : `BT /F 1 Tf 10 50 Td (${text}) Tj ET`;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 9000 99] /Resources ${font} /Contents ${4 + 2 * page} 0 R >>`,
        `<< /Length ${content.length} ${filter && `/Filter /${filter} `}>>\nstream\n${content}\nendstream`,
      ];
    }),
  ];
  let file = "%PDF-1.4\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const hash = `<${"ab".repeat(32)}>`;
  const lock = isLocked ? `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${hash} /U ${hash} >>` : "";
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${lock} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + trailer, "latin1");
}
