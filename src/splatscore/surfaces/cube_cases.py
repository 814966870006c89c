"""The triangles of each of the 256 cases of marching cubes.

This is the classic table that Paul Bourke published ("Polygonising a scalar field"), in the orientation in which Open3D
applies it. Another valid table cuts the same polygons along other diagonals, and changed a mesh's area by 0.25%.

The corner at the offset (x, y, z) has the number 4x + 2y + z. Bit k of a case is set if corner k is inside the surface.
"""

import numpy as np

MAX_TRIANGLES = 5

# One word is one case, and three letters are one triangle. A letter is the edge that holds a vertex: counted from
# "a", it is 3 × the edge's first corner + its axis.
_CASES = """
- abc dce dabedb bgi agicai cedbgi iedidggda eij bcaije jdcijc bijbjaajd ebgjeg ecaeajjag cbgcgddgj agddgj aon
nbconc aonced dondneenb naogib nginiooic onacedgib dieoidogiong aonije concnbije cijcjdona ojdobjonbijb gjegebaon
ngjnjcncocje naogdbgjddcb ndongdgjd odq odqabc oceqoe oabobqqbe odqgib agiaicdqo eqoeocbgi oeqogeoaggie dqoeij
abcdqoije jqojoiioc bijabjajqaqo ebgegjqod odqajcagjjec qocqcgqgjbgc ojqoajagj adqnaq cdqcqbbqn aceaenneq nbqbeq
adqaqngib gqngcqgicdqc gibacnnceneq ingieneqn qnaqadeij ijecdbbdqbqn aciaiqaqnqij jbijqbqnb bgjbjenaqqad
jcgjecgcndqcncq ncqnacqcjbgcjcg njqgjn nug abcnug nugced bedbdanug bnuibu anuauccui bnubuiedc nuinidndaedi ugnjei
nugbcajei jdcjcignu nugbiaaijajd ujeuenneb ujenuenecnca cbncnjcjdjnu uanujajda ougaog gbcgcuuco ougogaced
gougeogbeedo baoboiiou oucuic dceoiaouiiba diedoioui gaogoujei jeigbuubcuco dcidijaoggou ubougbobdijbdbj
aebaueaoujeu eujecucou dbjdcbjbuaobubo udojdu nugodq bcanugdqo oceoequgn ugnoaqqabqbe uibubnodq dqoanccnucui
ocqcequbnuib qaeqoaeainuaiau odqugneij jeinugabcdqo nugoiqociijq abiaijajoqojnug odqujnnjeneb nujnjeneacaeodq
njbnujbjcqojcjo uanujaoaqqaj qugqgddga gqubqgbdqbcd cgacqgcequgq gqugbqbeq qadqiaquiiba qcdqucuic iauibauaqceaqae
iqueqi eijquddugdga bcdbdqbqgugqije iqcijqcqaugqaqg jbijqbgbuubq duadquaubjeubue eujecuqudduc acbquj ujq uqj abcqju
qjudce dabdbejuq gibuqj icaiaguqj bgiedcuqj qjudgedaggie iuqeiq iuqiqecab qdcqcuuci qdaqaiqiuiab guqgqbbqe
cagcgqcqeuqg guqbgqbqdbdc qguqdgdag onaqju nbcncoqju naoqjuced uqjneonbeedo aongibqju qjungoogioic aondcegibqju
ongogioidediqju qeiqiunao uqeueionccnb aoncudciuuqd udiuqdidbondbdn onaqbuqebbgu ogcongcgeuqgegq bgubuqbqcdcqaon
qguqdgngoogd uodjud djuduoabc ejueuccuo abeaeuauojue uodudjibg agcgicduodju gibucjuoccej geagieaeojueoeu deidiooiu
abcdeooeioiu ocuuci boabioiuo guogoegebeod oeuodeuegcaegea gcbgucuoc oguago unauajjad cnbcjncdjjun uejneuncenac
uejunenbe bgiajnadjjun jndjundncgincni nacnceneujuegib ingienunjjne niundinadeid bdnbcdndueidudi aunacuciu buniub
buebgueudnaudua ngucde gcbgucacnncu ngu nqjgnj nqjnjgbca jgnjnqdce nqgqjgbdabed jibjbqqbn aicaqianqqji cedbqibnqqji
qinqjiniaediaid ignineenq abcnegnqeeig gnqgqcgcidcq aidabidiqgniqin nqbbqe aecanenqe cqdcbqbnq aqdnqa oqjojaajg
qcoqgcqjgbcg cedoqaaqjajg eobedobogqjogoj bjiajbaqjaoq joqjioico aoqaqjajbibjced joqjiodoeeoi oqeoegogagei
egqeigqgobcgogc aqgaoqgqidcqiqc oqdgbi obaoqbqeb oecqeo cqdcbqoqaaqb oqd nodndggdj bcanoggodgdj njgncjnoccej
gojgnojoeaboeob odjojbobnibj cnicaninjodnjnd cjocejojnibjnjb anoiej deiodioigogn odeoeioingniabc nignoioci
boabionoggoi dnodenebn dnodenanccne ncbocn ano adgdjg cgbcdgdjg eacejajga egbjge bjibajadj jcdicj eacejabaiiaj eji
ideigdgad ideigdcdbbdg aigcia big dbaebd dec acb -
"""


def _edges(word: str) -> list[int]:
    edges = [ord(letter) - ord("a") for letter in word.strip("-")]
    return edges + [-1] * (3 * MAX_TRIANGLES - len(edges))


CUBE_CASES = np.array([_edges(word) for word in _CASES.split()], np.int64)
"""(256, 15) edges, padded with -1."""
